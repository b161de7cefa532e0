#include "report/text/rankings.h"

#include "profile/functions.h"
#include "report/findings.h"
#include "report/text/columns.h"
#include "report/text/source.h"

#define TOP_LINES 8
#define TOP_FUNCTIONS 6
#define TOP_OTHERS 5
#define FULL_ROWS 30
#define LEAST_PERCENT 1
#define LEAST_SAMPLES 3
#define LEAST_WAIT_SHARE 0.05
#define FUNCTIONS_PERCENT 6
/* A line with this much of its own peak at the footprint's is in both tables for one reason. */
#define SAME_SHARE 0.7
#define MINOR_SHARE 0.1
#define SHOWN_TASK_NAMES 3
#define NARROW_PLACE_WIDTH 28
#define MIN_LABEL_WIDTH 20
#define CPU_COLUMNS (CPU_SHARE_COLUMNS | COLUMN(COLUMN_CPU))

struct entry {
	const struct source_file *file;
	const struct row *row;
	double weight;
};

struct ranking {
	const char *title;
	bool of_functions;
	guint limit;
	uint64_t columns;
	uint64_t reasons; /* a row is left out unless it is over the threshold in one of these */
	double (*weigh)(const struct profile *profile, const struct row *row); /* 0 leaves it out */
};

/* A line that only wakes up and sleeps again is not hot, even if nothing else ran. */
static double by_cpu(const struct profile *profile, const struct row *row)
{
	double seconds = figures_cpu_sec(&row->figures);
	return profile_cpu_percent(profile, seconds) >= LEAST_PERCENT &&
			       seconds >=
				       LEAST_SAMPLES * profile->environment.sampling_period_sec &&
			       100 * seconds >= LEAST_PERCENT * row->figures.of[IDLE_SEC]
		       ? seconds
		       : 0;
}

/* A busy line waits too, for a CPU or the GIL. Its row among the hottest shows that. */
static double by_wait(const struct profile *profile, const struct row *row)
{
	double seconds = row->figures.of[WAIT_SEC];
	double ratio = by_cpu(profile, row) > 0 ? MAX_QUEUED_RATIO : 1;
	return seconds >= LEAST_WAIT_SHARE * profile->elapsed_sec &&
			       seconds > ratio * figures_cpu_sec(&row->figures)
		       ? seconds
		       : 0;
}

static double if_notable(const struct profile *profile, double mb)
{
	return mb >= 1 && 100 * mb >= LEAST_PERCENT * figures_touched_mb(&profile->totals) ? mb : 0;
}

static double by_peak(const struct profile *profile, const struct row *row)
{
	return if_notable(profile, figures_touched_mb(&row->figures));
}

static double by_untouched(const struct profile *profile, const struct row *row)
{
	return if_notable(profile, row->figures.of[UNTOUCHED_MB]);
}

static double by_share_of_peak(const struct profile *profile, const struct row *row)
{
	const double *of = row->figures.of;
	return if_notable(profile,
			  of[UNTOUCHED_MB] > 0
				  ? of[AT_PEAK_MB] * figures_touched_mb(&row->figures) / of[PEAK_MB]
				  : of[AT_PEAK_MB]);
}

static double by_await(const struct profile *profile, const struct row *row)
{
	return row->figures.of[AWAIT_SEC];
}

static double by_gpu(const struct profile *profile, const struct row *row)
{
	return row->figures.of[GPU_SEC];
}

static int heaviest_first(const void *left, const void *right)
{
	return COMPARE(((const struct entry *)right)->weight, ((const struct entry *)left)->weight);
}

static GArray *rank(const struct terminal *terminal, const struct profile *profile,
		    const struct ranking *ranking)
{
	GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
	for (guint i = 0; i < profile->files->len; i++) {
		const struct source_file *file = profile->files->pdata[i];
		const GArray *rows = ranking->of_functions ? file->functions : file->lines;
		for (guint at = 0; at < rows->len; at++) {
			const struct row *row = &g_array_index(rows, struct row, at);
			struct entry entry = { file, row, ranking->weigh(profile, row) };
			if (entry.weight > 0 &&
			    columns_over_threshold(terminal, profile, row) & ranking->reasons)
				g_array_append_val(entries, entry);
		}
	}
	g_array_sort(entries, heaviest_first);
	guint limit = terminal->style.text.full ? FULL_ROWS : ranking->limit;
	return g_array_set_size(entries, MIN(entries->len, limit));
}

static void put_task_names(struct terminal *terminal, const GPtrArray *names)
{
	for (guint i = 0; names && i < MIN(names->len, SHOWN_TASK_NAMES); i++) {
		terminal_put(terminal, INK_FAINT, i ? ", " : "  # ");
		terminal_put(terminal, INK_FAINT, names->pdata[i]);
	}
	if (names && names->len > SHOWN_TASK_NAMES)
		terminal_put(terminal, INK_FAINT, ", …");
}

static void put_entries(struct terminal *terminal, const struct profile *profile,
			const struct ranking *ranking, const GArray *entries)
{
	if (!entries->len)
		return;
	uint64_t columns = COLUMN(COLUMN_BAR) | CPU_SHARE_COLUMNS;
	int most_width = MAX(NARROW_PLACE_WIDTH, terminal->style.width / 3);
	int place_width = text_width(ranking->title) - 2;
	for (guint i = 0; i < entries->len; i++) {
		const struct entry *entry = &g_array_index(entries, struct entry, i);
		g_autofree char *place = format_place(profile, entry->file->path, entry->row->line);
		columns |= columns_in_use(terminal, profile, entry->row);
		place_width = MAX(place_width, MIN(text_width(place), most_width));
	}
	columns = columns_fit(columns & ranking->columns,
			      terminal->style.width - place_width - MIN_LABEL_WIDTH - 4);

	terminal_end_line(terminal);
	terminal_put_tail(terminal, INK_BOLD, ranking->title, place_width + 2);
	columns_put_headings(terminal, columns);
	terminal_end_line(terminal);
	for (guint i = 0; i < entries->len; i++) {
		const struct entry *entry = &g_array_index(entries, struct entry, i);
		g_autofree char *place = format_place(profile, entry->file->path, entry->row->line);
		g_autofree char *source = source_line_text(entry->file, entry->row->line);
		terminal_pad(terminal, 2);
		terminal_put_tail(terminal, INK_PLAIN, place, place_width);
		columns_put_row(terminal, columns, profile, entry->row);
		terminal_pad(terminal, 2);
		terminal_put(terminal, INK_PLAIN,
			     entry->row->name ? entry->row->name : g_strchug(source));
		if (ranking->columns & COLUMN(AWAIT_PEAK_TASKS))
			put_task_names(terminal, entry->row->task_names);
		terminal_end_line(terminal);
	}
}

static void put_ranking(struct terminal *terminal, const struct profile *profile,
			const struct ranking *ranking)
{
	g_autoptr(GArray) entries = rank(terminal, profile, ranking);
	put_entries(terminal, profile, ranking, entries);
}

/* By position alone, so a line after a nested function is taken for that one's. */
static bool is_line_of(const struct entry *line, const struct entry *function)
{
	if (line->file != function->file || line->row->line < function->row->line)
		return false;
	const GArray *all = function->file->functions;
	const struct row *next = function->row + 1;
	return line->weight <= function->weight &&
	       (next == &g_array_index(all, struct row, all->len) || line->row->line < next->line);
}

/* Whether one is hot, and they have much time that the hottest line of each does not show. */
static bool functions_say_more(const struct profile *profile, const GArray *functions,
			       const GArray *lines)
{
	double more_sec = 0;
	for (guint i = 0; i < functions->len; i++) {
		const struct entry *function = &g_array_index(functions, struct entry, i);
		double line_sec = 0;
		for (guint at = 0; at < lines->len; at++)
			if (is_line_of(&g_array_index(lines, struct entry, at), function))
				line_sec = MAX(line_sec,
					       g_array_index(lines, struct entry, at).weight);
		more_sec += function->weight - line_sec;
	}
	return profile_cpu_percent(profile, more_sec) >= FUNCTIONS_PERCENT &&
	       profile_cpu_percent(profile, g_array_index(functions, struct entry, 0).weight) >=
		       FUNCTIONS_PERCENT;
}

void text_put_hottest(struct terminal *terminal, const struct profile *profile)
{
	uint64_t columns = COLUMN(COLUMN_BAR) | CPU_COLUMNS | COLUMN(WAIT_SEC);
	const struct ranking of_lines = { "Hottest lines", false,       TOP_LINES,
					  columns,         CPU_COLUMNS, by_cpu };
	const struct ranking of_functions = {
		"Hottest functions", true,
		TOP_FUNCTIONS,       columns | COLUMN(PEAK_MB) | COLUMN(UNTOUCHED_MB),
		CPU_COLUMNS,         by_cpu
	};
	g_autoptr(GArray) lines = rank(terminal, profile, &of_lines);
	g_autoptr(GArray) functions = rank(terminal, profile, &of_functions);
	put_entries(terminal, profile, &of_lines, lines);
	if (terminal->style.text.full || functions_say_more(profile, functions, lines))
		put_entries(terminal, profile, &of_functions, functions);
}

void text_put_waits(struct terminal *terminal, const struct profile *profile)
{
	put_ranking(terminal, profile,
		    &(struct ranking){ "Longest waits", false, TOP_OTHERS,
				       COLUMN(WAIT_SEC) | COLUMN(GIL_WAIT_SEC), COLUMN(WAIT_SEC),
				       by_wait });
}

static bool are_all_among(const GArray *entries, const GArray *others)
{
	guint found = 0;
	for (guint i = 0; i < entries->len; i++)
		for (guint at = 0; at < others->len; at++)
			found += g_array_index(entries, struct entry, i).row ==
				 g_array_index(others, struct entry, at).row;
	return found == entries->len;
}

/* Whether the lines with the highest peaks, but for minor ones, had them at the footprint's. */
static bool peaked_together(const struct profile *profile, const GArray *most)
{
	for (guint i = 0; i < most->len; i++) {
		const struct entry *entry = &g_array_index(most, struct entry, i);
		const double *of = entry->row->figures.of;
		if (of[AT_PEAK_MB] < SAME_SHARE * of[PEAK_MB] &&
		    entry->weight >= MINOR_SHARE * figures_touched_mb(&profile->totals))
			return false;
	}
	return true;
}

void text_put_memory(struct terminal *terminal, const struct profile *profile)
{
	uint64_t memory = columns_of_memory();
	const struct ranking at_peak = { "Alive at the peak",
					 false,
					 TOP_OTHERS,
					 COLUMN(AT_PEAK_MB) | COLUMN(UNTOUCHED_MB),
					 memory,
					 by_share_of_peak };
	const struct ranking peaks = { "Most memory", false,
				       TOP_OTHERS,    memory & ~COLUMN(AT_PEAK_MB),
				       memory,        by_peak };
	const struct ranking untouched = { "Never touched", false,
					   TOP_OTHERS,      COLUMN(PEAK_MB) | COLUMN(UNTOUCHED_MB),
					   memory,          by_untouched };
	g_autoptr(GArray) alive = rank(terminal, profile, &at_peak);
	g_autoptr(GArray) most = rank(terminal, profile, &peaks);
	g_autoptr(GArray) idle = rank(terminal, profile, &untouched);
	bool is_full = terminal->style.text.full;
	if (is_full || !peaked_together(profile, most))
		put_entries(terminal, profile, &at_peak, alive);
	put_entries(terminal, profile, &peaks, most);
	if (is_full || !are_all_among(idle, most))
		put_entries(terminal, profile, &untouched, idle);
}

void text_put_awaits(struct terminal *terminal, const struct profile *profile)
{
	put_ranking(terminal, profile,
		    &(struct ranking){ "Longest awaits", false, TOP_OTHERS,
				       COLUMN(AWAIT_SEC) | COLUMN(AWAIT_PEAK_TASKS),
				       COLUMN(AWAIT_SEC), by_await });
}

void text_put_gpu(struct terminal *terminal, const struct profile *profile)
{
	put_ranking(terminal, profile,
		    &(struct ranking){ "Most GPU time", false, TOP_OTHERS, GPU_COLUMNS,
				       COLUMN(COLUMN_GPU), by_gpu });
}
