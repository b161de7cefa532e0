#include "report/text/operations.h"

#include "report/text/columns.h"

#define MAX_ROWS 8
#define MAX_FURTHER_ROWS 3
#define CELL_WIDTH 8
#define MIN_NAME_WIDTH 30
#define NOTABLE_SEC 0.0005
/* A row that is not among the first is still shown for this much. */
#define FURTHER_WAIT_SHARE 0.05
#define FURTHER_MB 1

typedef double (*weigher)(const struct figures *figures);

struct cell {
	const char *heading;
	enum metric metric; /* METRICS for the CPU time */
};

/* A narrow terminal loses them from the right. */
static const struct cell time_cells[] = {
	{ "CPU", METRICS },
	{ "wait", WAIT_SEC },
	{ "await", AWAIT_SEC },
	{ "peak", PEAK_MB },
	{ "alloc", MALLOC_MB },
	{ "held", HELD_MB },
	{ 0 },
};
static const struct cell memory_cells[] = {
	{ "peak", PEAK_MB },
	{ "untouched", UNTOUCHED_MB },
	{ "alloc", MALLOC_MB },
	{ "held", HELD_MB },
	{ 0 },
};

static double duration(const struct figures *figures)
{
	return figures_cpu_sec(figures) + figures->of[WAIT_SEC];
}

static double waiting(const struct figures *figures)
{
	return figures->of[WAIT_SEC] + figures->of[AWAIT_SEC];
}

/* Requests wait side by side, so their waits say little of the load. A test's is time lost. */
static const struct kind_of_table {
	const char *title, *memory_title;
	weigher weigh;
} kinds[OPERATION_KINDS] = {
	[OPERATION_HTTP] = { "Endpoints", "Endpoints by memory", figures_cpu_sec },
	[OPERATION_TASK] = { "Background tasks", "Background tasks by memory", duration },
	[OPERATION_TEST] = { "Slowest tests", "Tests by memory", duration },
};

static const struct operation *row_at(const GPtrArray *rows, guint index)
{
	return rows->pdata[index];
}

static int heaviest_first(const void *left, const void *right, void *weigh)
{
	const struct operation *a = *(const struct operation *const *)left;
	const struct operation *b = *(const struct operation *const *)right;
	double lead = (*(weigher *)weigh)(&b->figures) - (*(weigher *)weigh)(&a->figures);
	return lead != 0 ? COMPARE(lead, 0) : strcmp(a->name, b->name);
}

/* Adds those of the heaviest `count` that weigh at least `least`, and are not there yet. */
static void choose(GPtrArray *rows, GPtrArray *all, weigher weigh, guint count, double least)
{
	g_ptr_array_sort_with_data(all, heaviest_first, &weigh);
	for (guint i = 0; i < MIN(all->len, count) && weigh(&row_at(all, i)->figures) >= least; i++)
		if (!g_ptr_array_find(rows, all->pdata[i], NULL))
			g_ptr_array_add(rows, all->pdata[i]);
}

/* Returns NULL for a blank cell. */
static char *cell_text(const struct profile *profile, const struct figures *figures,
		       enum metric metric)
{
	if (metric != METRICS && metric_table[metric].unit == UNIT_MB)
		return figures->of[metric] >= NOTABLE_MB
			       ? format_marked_size(profile, figures, metric)
			       : NULL;
	double seconds = metric == METRICS ? figures_cpu_sec(figures) : figures->of[metric];
	return seconds >= NOTABLE_SEC ? format_seconds(seconds) : NULL;
}

static int cell_width(const struct cell *cell)
{
	return MAX(CELL_WIDTH, text_width(cell->heading) + 1);
}

static enum ink cell_ink(const struct cell *cell)
{
	return cell->metric != METRICS && metric_table[cell->metric].unit == UNIT_MB ? INK_MEMORY
										     : INK_PLAIN;
}

static bool is_in_use(const struct profile *profile, const GPtrArray *rows, const struct cell *cell)
{
	for (guint i = 0; i < rows->len; i++) {
		g_autofree char *text = cell_text(profile, &row_at(rows, i)->figures, cell->metric);
		if (text)
			return true;
	}
	return false;
}

static void put_table(struct terminal *terminal, const struct profile *profile, const char *title,
		      const GPtrArray *rows, const struct cell *cells)
{
	int name_width = text_width(title) - 2;
	for (guint i = 0; i < rows->len; i++)
		name_width = MAX(name_width, text_width(row_at(rows, i)->name));
	int room = terminal->style.width - 2;
	g_autoptr(GPtrArray) shown = g_ptr_array_new();
	for (const struct cell *cell = cells; cell->heading; cell++) {
		if (!is_in_use(profile, rows, cell) ||
		    (shown->len && room - cell_width(cell) < MIN(name_width, MIN_NAME_WIDTH)))
			continue;
		g_ptr_array_add(shown, (void *)cell);
		room -= cell_width(cell);
	}
	name_width = MAX(MIN(name_width, room), 1);

	terminal_end_line(terminal);
	terminal_put_tail(terminal, INK_BOLD, title, name_width + 2);
	for (guint at = 0; at < shown->len; at++) {
		const struct cell *cell = shown->pdata[at];
		terminal_put_right(terminal, cell_ink(cell), cell->heading, cell_width(cell));
	}
	terminal_end_line(terminal);
	for (guint i = 0; i < rows->len; i++) {
		terminal_pad(terminal, 2);
		terminal_put_tail(terminal, INK_PLAIN, row_at(rows, i)->name, name_width);
		for (guint at = 0; at < shown->len; at++) {
			const struct cell *cell = shown->pdata[at];
			g_autofree char *text =
				cell_text(profile, &row_at(rows, i)->figures, cell->metric);
			terminal_put_right(terminal, cell_ink(cell), text ? text : "",
					   cell_width(cell));
		}
		terminal_end_line(terminal);
	}
}

/* What the rows leave out: other operations of any kind, and what is tied to none. */
static void put_rest(struct terminal *terminal, const struct profile *profile, guint shown)
{
	double all_sec = figures_cpu_sec(&profile->totals);
	double untied_sec = all_sec;
	for (guint i = 0; i < profile->operations->len; i++)
		untied_sec -= figures_cpu_sec(
			&g_array_index(profile->operations, struct operation, i).figures);
	g_autoptr(GString) text = g_string_new(NULL);
	guint more = profile->operations->len - shown;
	if (more)
		g_string_printf(text, "%u more %s in the JSON profile and the page. ", more,
				more == 1 ? "is" : "are");
	g_autofree char *untied = format_seconds(MAX(untied_sec, 0));
	if (untied_sec >= MAX(NOTABLE_SEC, all_sec * NOTABLE_PERCENT / 100))
		g_string_append_printf(text, "%s of CPU time (%.0f%%) is tied to none of them.",
				       untied, 100 * untied_sec / all_sec);
	if (text->len)
		terminal_paragraph(terminal, INK_FAINT, "%s", g_strchomp(text->str));
}

/* Returns how many it has shown. */
static guint put_kind(struct terminal *terminal, const struct profile *profile,
		      enum operation_kind kind)
{
	g_autoptr(GPtrArray) all = g_ptr_array_new();
	for (guint i = 0; i < profile->operations->len; i++)
		if (g_array_index(profile->operations, struct operation, i).kind == kind)
			g_ptr_array_add(all,
					&g_array_index(profile->operations, struct operation, i));
	g_autoptr(GPtrArray) rows = g_ptr_array_new();
	choose(rows, all, kinds[kind].weigh, terminal->style.text.full ? G_MAXUINT : MAX_ROWS,
	       NOTABLE_SEC);
	choose(rows, all, waiting, MAX_FURTHER_ROWS,
	       MAX(FURTHER_WAIT_SHARE * profile->elapsed_sec, NOTABLE_SEC));
	if (rows->len)
		put_table(terminal, profile, kinds[kind].title, rows, time_cells);
	if (rows->len == all->len)
		return rows->len;

	g_autoptr(GPtrArray) fattest = g_ptr_array_new();
	choose(fattest, all, figures_touched_mb, MAX_FURTHER_ROWS, FURTHER_MB);
	if (fattest->len)
		put_table(terminal, profile, kinds[kind].memory_title, fattest, memory_cells);
	choose(rows, all, figures_touched_mb, MAX_FURTHER_ROWS, FURTHER_MB);
	return rows->len;
}

void text_put_operations(struct terminal *terminal, const struct profile *profile)
{
	guint shown = 0;
	for (int kind = 0; kind < OPERATION_KINDS; kind++)
		shown += put_kind(terminal, profile, kind);
	if (shown)
		put_rest(terminal, profile, shown);
}
