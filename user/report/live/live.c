#include "report/live/live.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "profile/packages.h"
#include "report/live/screen.h"
#include "report/terminal.h"

#define HEADER_LINES 3
#define CELL_WIDTH 8
#define MAX_PLACE_WIDTH 28
/* The figures make way until the place and the source have this much, and half the width. */
#define MIN_TEXT_WIDTH 34

enum live_column {
	LIVE_CPU,
	LIVE_PYTHON,
	LIVE_NATIVE,
	LIVE_KERNEL,
	LIVE_WAIT,
	LIVE_TOTAL,
	LIVE_ALLOCATING,
	LIVE_HELD,
	LIVE_COLUMNS
};

static const struct {
	const char *heading;
	enum ink ink;
	char key;
} columns[LIVE_COLUMNS] = {
	[LIVE_CPU] = { "CPU", INK_PLAIN, 'c' },
	[LIVE_PYTHON] = { "Python", INK_PYTHON, 'p' },
	[LIVE_NATIVE] = { "native", INK_NATIVE, 'n' },
	[LIVE_KERNEL] = { "kernel", INK_SYSTEM, 'k' },
	[LIVE_WAIT] = { "wait", INK_PLAIN, 'w' },
	[LIVE_TOTAL] = { "total", INK_PLAIN, 't' },
	[LIVE_ALLOCATING] = { "alloc/s", INK_MEMORY, 'a' },
	[LIVE_HELD] = { "memory", INK_MEMORY, 'm' },
};

struct live_row {
	const void *key;
	char *place, *source;
	bool in_scope;
	bool blank;             /* it has nothing to show at present */
	struct figures figures; /* so far */
	double shown[LIVE_COLUMNS];
};

struct live {
	struct screen screen;
	enum live_column order;
	GArray *rows; /* struct live_row */
	struct live_progress progress;
	int64_t updated_ns;
};

static void row_clear(void *row)
{
	g_free(((struct live_row *)row)->place);
	g_free(((struct live_row *)row)->source);
}

static GArray *rows_create(void)
{
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct live_row));
	g_array_set_clear_func(rows, row_clear);
	return rows;
}

struct live *live_create(bool launched, GError **error)
{
	struct live *live = g_new0(struct live, 1);
	live->rows = rows_create();
	if (!screen_open(&live->screen,
			 launched && (isatty(STDOUT_FILENO) || isatty(STDERR_FILENO)), error))
		g_clear_pointer(&live, live_destroy);
	return live;
}

void live_destroy(struct live *live)
{
	if (!live)
		return;
	screen_close(&live->screen);
	g_array_unref(live->rows);
	g_free(live);
}

int live_fd(const struct live *live)
{
	return live->screen.fd;
}

static bool is_notable(enum live_column column, double value)
{
	return value >= (column >= LIVE_ALLOCATING ? 0.05 : 0.005);
}

static struct live_row make_row(const struct live_line *now, const struct figures *before,
				double seconds)
{
	struct live_row row = { .key = now->key,
				.in_scope = now->in_scope,
				.figures = now->figures };
	if (now->path) {
		g_autofree char *name = g_path_get_basename(now->path);
		const char *installed = path_in_library(now->path);
		row.place = g_strdup_printf("%s:%u", installed ? installed : name, now->number);
		row.source = g_strstrip(g_strdup(now->source));
	} else {
		row.place = g_strdup("(outside)");
		row.source = g_strdup("");
	}
	struct figures rate = { 0 };
	for (int metric = 0; metric < METRICS; metric++)
		rate.of[metric] =
			(now->figures.of[metric] - (before ? before->of[metric] : 0)) / seconds;
	row.shown[LIVE_CPU] = figures_cpu_sec(&rate);
	row.shown[LIVE_PYTHON] = rate.of[PYTHON_SEC];
	row.shown[LIVE_NATIVE] = rate.of[NATIVE_SEC];
	row.shown[LIVE_KERNEL] = rate.of[KERNEL_SEC];
	row.shown[LIVE_WAIT] = rate.of[WAIT_SEC];
	row.shown[LIVE_TOTAL] = figures_cpu_sec(&now->figures);
	row.shown[LIVE_ALLOCATING] = rate.of[MALLOC_MB];
	row.shown[LIVE_HELD] = now->figures.of[HELD_MB];
	row.blank = true;
	for (enum live_column column = 0; column < LIVE_COLUMNS; column++)
		row.blank &= !is_notable(column, row.shown[column]);
	return row;
}

static void read_rows(struct live *live, const GArray *lines, struct live_progress progress)
{
	g_autoptr(GHashTable) before = g_hash_table_new(NULL, NULL);
	bool afresh = progress.counted_from_ns != live->progress.counted_from_ns;
	for (guint i = 0; !afresh && i < live->rows->len; i++) {
		struct live_row *row = &g_array_index(live->rows, struct live_row, i);
		g_hash_table_insert(before, (void *)row->key, &row->figures);
	}
	int64_t time_ns = now_ns();
	double seconds =
		(double)(time_ns - (afresh ? progress.counted_from_ns : live->updated_ns)) /
		NS_PER_SEC;

	GArray *rows = rows_create();
	for (guint i = 0; i < lines->len; i++) {
		const struct live_line *now = &g_array_index(lines, struct live_line, i);
		struct live_row row = make_row(now, g_hash_table_lookup(before, now->key), seconds);
		g_array_append_val(rows, row);
	}
	g_array_unref(live->rows);
	live->rows = rows;
	live->progress = progress;
	live->updated_ns = time_ns;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct live *live = context;
	const struct live_row *a = left;
	const struct live_row *b = right;
	enum live_column column =
		a->shown[live->order] != b->shown[live->order] ? live->order : LIVE_TOTAL;
	return a->blank != b->blank ? COMPARE(a->blank, b->blank)
				    : COMPARE(b->shown[column], a->shown[column]);
}

/* Returns NULL for a blank cell. */
static char *format_cell(enum live_column column, double value)
{
	if (!is_notable(column, value))
		return NULL;
	if (column >= LIVE_ALLOCATING)
		return format_size(value);
	return column == LIVE_TOTAL ? format_seconds(value)
				    : g_strdup_printf("%.0f%%", 100 * value);
}

static void put_header(struct terminal *terminal, const struct live *live)
{
	const struct live_progress *progress = &live->progress;
	double cpu = 0;
	for (guint i = 0; i < live->rows->len; i++)
		cpu += g_array_index(live->rows, struct live_row, i).shown[LIVE_CPU];
	g_autofree char *footprint = format_size(progress->footprint_mb);
	g_autofree char *status = g_strdup_printf(
		"  %" PRId64 "s%s, processes %u, threads %u, CPU %.0f%%, memory %s",
		progress->elapsed_ns / NS_PER_SEC, progress->on ? "" : " (switched off)",
		progress->processes, progress->threads, 100 * cpu, footprint);
	terminal_put(terminal, INK_BOLD, "scalene-bpf");
	terminal_put(terminal, INK_PLAIN, status);
	terminal_end_line(terminal);
	terminal_put(terminal, INK_FAINT,
		     progress->has_memory
			     ? "Estimates; 100% is one thread. q quits; sort with c p n k w t a m"
			     : "Estimates; 100% is one thread. q quits; sort with c p n k w t");
	terminal_end_line(terminal);
}

/* The column that sorts is always among them. */
static unsigned choose_columns(const struct live *live)
{
	unsigned chosen = 1U << live->order;
	static const enum live_column by_worth[] = { LIVE_CPU,    LIVE_WAIT,      LIVE_HELD,
						     LIVE_PYTHON, LIVE_NATIVE,    LIVE_KERNEL,
						     LIVE_TOTAL,  LIVE_ALLOCATING };
	for (size_t i = 0; i < G_N_ELEMENTS(by_worth); i++)
		if ((by_worth[i] < LIVE_ALLOCATING || live->progress.has_memory) &&
		    (__builtin_popcount(chosen) + 1) * CELL_WIDTH +
				    MAX(MIN_TEXT_WIDTH, live->screen.width / 2) <=
			    live->screen.width)
			chosen |= 1U << by_worth[i];
	return chosen;
}

static void put_table(struct terminal *terminal, const struct live *live)
{
	unsigned chosen = choose_columns(live);
	guint count = MIN(live->rows->len, (guint)MAX(live->screen.height - HEADER_LINES, 0));
	while (count && g_array_index(live->rows, struct live_row, count - 1).blank)
		count--;
	int place_width = (int)strlen("line");
	for (guint i = 0; i < count; i++)
		place_width = CLAMP(text_width(g_array_index(live->rows, struct live_row, i).place),
				    place_width, MAX_PLACE_WIDTH);

	terminal_put_tail(terminal, INK_BOLD, "line", place_width);
	for (enum live_column column = 0; column < LIVE_COLUMNS; column++) {
		g_autofree char *heading = g_strconcat(column == live->order ? "▼" : "",
						       columns[column].heading, NULL);
		if (chosen >> column & 1)
			terminal_put_right(terminal,
					   column == live->order ? INK_BOLD : columns[column].ink,
					   heading, CELL_WIDTH);
	}
	terminal_end_line(terminal);
	for (guint i = 0; i < count; i++) {
		const struct live_row *row = &g_array_index(live->rows, struct live_row, i);
		enum ink ink = row->in_scope ? INK_PLAIN : INK_FAINT;
		terminal_put_tail(terminal, ink, row->place, place_width);
		for (enum live_column column = 0; column < LIVE_COLUMNS; column++) {
			g_autofree char *cell = format_cell(column, row->shown[column]);
			if (chosen >> column & 1)
				terminal_put_right(terminal, columns[column].ink, cell ? cell : "",
						   CELL_WIDTH);
		}
		terminal_pad(terminal, 2);
		terminal_put(terminal, ink, row->source);
		terminal_end_line(terminal);
	}
}

static void draw(struct live *live)
{
	g_array_sort_with_data(live->rows, compare_rows, live);
	char *text = NULL;
	size_t size = 0;
	/* One column short: a full line would wrap on some terminals. */
	struct terminal terminal = { .out = open_memstream(&text, &size),
				     .style = { .width = MAX(live->screen.width - 1, 1),
						.colour = colour_is_welcome() } };
	if (!terminal.out)
		return;
	put_header(&terminal, live);
	put_table(&terminal, live);
	fclose(terminal.out);
	screen_draw(&live->screen, text);
	free(text);
}

bool live_is_due(const struct live *live, struct live_progress progress)
{
	return progress.elapsed_ns / NS_PER_SEC > live->progress.elapsed_ns / NS_PER_SEC;
}

void live_update(struct live *live, const GArray *lines, struct live_progress progress)
{
	if (lines)
		read_rows(live, lines, progress);
	else if (!live->updated_ns)
		live->progress = (struct live_progress){ .on = progress.on,
							 .has_memory = progress.has_memory,
							 .processes = progress.processes };
	if (screen_fit(&live->screen) || lines)
		draw(live);
}

bool live_take_keys(struct live *live)
{
	char key = 0;
	ssize_t got = read(live->screen.fd, &key, 1);
	if (got <= 0)
		return got < 0 && errno == EAGAIN; /* otherwise the terminal has gone */
	for (enum live_column column = 0;
	     column < (live->progress.has_memory ? LIVE_COLUMNS : LIVE_ALLOCATING); column++)
		if (g_ascii_tolower(key) == columns[column].key)
			live->order = column;
	draw(live);
	return g_ascii_tolower(key) != 'q';
}
