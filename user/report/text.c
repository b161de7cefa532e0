#include "report/text.h"

#include "report/findings.h"
#include "report/text_columns.h"

#define TOP_LINES 8
#define TOP_FUNCTIONS 6
#define TOP_OTHERS 5
#define SHOWN_TASK_NAMES 3
#define NOTABLE_IMPORT_SEC 0.02
#define NOTABLE_IMPORT_SHARE 0.05
#define MAX_PLACE_WIDTH 28
#define MIN_LABEL_WIDTH 20
#define TIME_COLUMNS (SHARE_COLUMNS | COLUMN_CPU)

struct entry {
	const struct source_file *file;
	const struct row *row;
	double weight;
};

struct ranking {
	const char *title;
	bool of_functions;
	unsigned columns;
	guint limit;
	unsigned reasons; /* a row is left out unless it is over the threshold in one of these */
	double (*weigh)(const struct profile *profile, const struct row *row); /* 0 leaves it out */
};

static double by_time(const struct profile *profile, const struct row *row)
{
	double percent = profile_percent(profile, figures_time_sec(&row->figures));
	return percent >= 1 ? percent : 0;
}

static double by_peak(const struct profile *profile, const struct row *row)
{
	return row->figures.of[PEAK_MB] >= 1 ? row->figures.of[PEAK_MB] : 0;
}

static double by_await(const struct profile *profile, const struct row *row)
{
	return row->figures.of[AWAIT_SEC];
}

static double by_gpu(const struct profile *profile, const struct row *row)
{
	return row->figures.of[GPU_SEC];
}

static const struct ranking rankings[] = {
	{ "Hottest lines", false, COLUMN_BAR | SHARE_COLUMNS | COLUMN_CPU | COLUMN_WAIT, TOP_LINES,
	  TIME_COLUMNS, by_time },
	{ "Hottest functions", true,
	  COLUMN_BAR | SHARE_COLUMNS | COLUMN_CPU | COLUMN_WAIT | COLUMN_PEAK, TOP_FUNCTIONS,
	  TIME_COLUMNS, by_time },
	{ "Most memory", false, MEMORY_COLUMNS, TOP_OTHERS, MEMORY_COLUMNS, by_peak },
	{ "Longest awaits", false, COLUMN_AWAIT | COLUMN_TASKS, TOP_OTHERS, COLUMN_AWAIT,
	  by_await },
	{ "Most GPU time", false, GPU_COLUMNS, TOP_OTHERS, COLUMN_GPU, by_gpu },
};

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
	return g_array_set_size(entries, MIN(entries->len, ranking->limit));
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

static void put_imports(struct terminal *terminal, const struct profile *profile)
{
	double notable_sec = MAX(NOTABLE_IMPORT_SEC, NOTABLE_IMPORT_SHARE * profile->elapsed_sec);
	for (guint i = 0; i < MIN(profile->imports->len, TOP_OTHERS); i++) {
		const struct import *import = &g_array_index(profile->imports, struct import, i);
		if (import->total_sec < notable_sec)
			return;
		if (i == 0) {
			terminal_end_line(terminal);
			terminal_put_tail(terminal, INK_BOLD, "Slowest imports",
					  MAX_PLACE_WIDTH - 2);
			terminal_put_right(terminal, INK_PLAIN, "total", 7);
			terminal_put_right(terminal, INK_PLAIN, "self", 7);
			terminal_end_line(terminal);
		}
		g_autofree char *total = format_seconds(import->total_sec);
		g_autofree char *self = format_seconds(import->self_sec);
		terminal_pad(terminal, 2);
		terminal_put_tail(terminal, INK_PLAIN, import->module, MAX_PLACE_WIDTH - 4);
		terminal_put_right(terminal, INK_PLAIN, total, 7);
		terminal_put_right(terminal, INK_PLAIN, self, 7);
		terminal_end_line(terminal);
	}
}

static void put_findings(struct terminal *terminal, const struct profile *profile)
{
	g_autoptr(GPtrArray) findings = findings_of(profile);
	for (guint i = 0; i < findings->len; i++) {
		if (i == 0) {
			terminal_end_line(terminal);
			terminal_paragraph(terminal, INK_BOLD, "Findings");
		}
		terminal_put(terminal, INK_HOT, "•");
		terminal_pad(terminal, 1);
		terminal_paragraph(terminal, INK_PLAIN, "%s", (char *)findings->pdata[i]);
	}
}

static void put_ranking(struct terminal *terminal, const struct profile *profile,
			const struct ranking *ranking)
{
	g_autoptr(GArray) entries = rank(terminal, profile, ranking);
	if (!entries->len)
		return;
	unsigned columns = COLUMN_BAR | SHARE_COLUMNS;
	int place_width = text_width(ranking->title) - 2;
	for (guint i = 0; i < entries->len; i++) {
		const struct entry *entry = &g_array_index(entries, struct entry, i);
		g_autofree char *place = format_place(profile, entry->file->path, entry->row->line);
		columns |= columns_in_use(terminal, profile, entry->row);
		place_width = MAX(place_width, MIN(text_width(place), MAX_PLACE_WIDTH));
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
		if (ranking->columns & COLUMN_TASKS)
			put_task_names(terminal, entry->row->task_names);
		terminal_end_line(terminal);
	}
}

void text_report_write(const struct profile *profile, const struct report_style *style, FILE *out)
{
	struct terminal terminal = { .out = out, .style = *style };
	text_put_summary(&terminal, profile);
	put_findings(&terminal, profile);
	for (size_t i = 0; i < G_N_ELEMENTS(rankings); i++)
		put_ranking(&terminal, profile, &rankings[i]);
	text_put_native(&terminal, profile);
	put_imports(&terminal, profile);
	text_put_tasks(&terminal, profile);

	guint quiet_files = 0;
	for (guint i = 0; i < profile->files->len; i++)
		quiet_files += !text_put_source(&terminal, profile, profile->files->pdata[i]);

	terminal_end_line(&terminal);
	if (quiet_files == profile->files->len)
		terminal_paragraph(&terminal, INK_PLAIN,
				   "No line in scope took enough time or memory to show.");
	else if (quiet_files)
		terminal_paragraph(&terminal, INK_FAINT, "%u more %s only quiet lines.",
				   quiet_files, quiet_files == 1 ? "file has" : "files have");
	if (style->text.min_percent > NOTABLE_PERCENT || style->text.min_mallocs ||
	    style->text.min_mb > NOTABLE_MB)
		terminal_paragraph(&terminal, INK_FAINT,
				   "What is under the given thresholds is left out here, but not "
				   "from the profile.");
	text_put_trust(&terminal, profile);
}
