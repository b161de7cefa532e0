#include "report/text.h"

#include "report/text_columns.h"

#define TOP_LINES 8
#define TOP_FUNCTIONS 6
#define TOP_MEMORY_LINES 5
#define MAX_PLACE_WIDTH 28
#define MIN_LABEL_WIDTH 20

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

static const struct ranking rankings[] = {
	{ "Hottest lines", false, COLUMN_BAR | SHARE_COLUMNS | COLUMN_CPU | COLUMN_WAIT, TOP_LINES,
	  by_time },
	{ "Hottest functions", true,
	  COLUMN_BAR | SHARE_COLUMNS | COLUMN_CPU | COLUMN_WAIT | COLUMN_PEAK, TOP_FUNCTIONS,
	  by_time },
	{ "Most memory", false, MEMORY_COLUMNS, TOP_MEMORY_LINES, by_peak },
};

static int heaviest_first(const void *left, const void *right)
{
	double lead = ((const struct entry *)right)->weight - ((const struct entry *)left)->weight;
	return (lead > 0) - (lead < 0);
}

static GArray *rank(const struct profile *profile, const struct ranking *ranking)
{
	GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
	for (guint i = 0; i < profile->files->len; i++) {
		const struct source_file *file = profile->files->pdata[i];
		const GArray *rows = ranking->of_functions ? file->functions : file->lines;
		for (guint at = 0; at < rows->len; at++) {
			const struct row *row = &g_array_index(rows, struct row, at);
			struct entry entry = { file, row, ranking->weigh(profile, row) };
			if (entry.weight > 0)
				g_array_append_val(entries, entry);
		}
	}
	g_array_sort(entries, heaviest_first);
	return g_array_set_size(entries, MIN(entries->len, ranking->limit));
}

static const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

/* "file.py:12", with the whole path if another file has the same name. */
static char *place_of(const struct profile *profile, const struct entry *entry)
{
	const char *name = base_name(entry->file->path);
	for (guint i = 0; i < profile->files->len; i++) {
		const struct source_file *other = profile->files->pdata[i];
		if (other != entry->file && strcmp(base_name(other->path), name) == 0)
			return g_strdup_printf("%s:%u", entry->file->path, entry->row->line);
	}
	return g_strdup_printf("%s:%u", name, entry->row->line);
}

static void put_ranking(struct terminal *terminal, const struct profile *profile,
			const struct ranking *ranking)
{
	g_autoptr(GArray) entries = rank(profile, ranking);
	if (!entries->len)
		return;
	unsigned columns = COLUMN_BAR | SHARE_COLUMNS;
	int place_width = text_width(ranking->title) - 2;
	for (guint i = 0; i < entries->len; i++) {
		const struct entry *entry = &g_array_index(entries, struct entry, i);
		g_autofree char *place = place_of(profile, entry);
		columns |= columns_in_use(profile, entry->row);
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
		g_autofree char *place = place_of(profile, entry);
		g_autofree char *source = source_line_text(entry->file, entry->row->line);
		terminal_pad(terminal, 2);
		terminal_put_tail(terminal, INK_PLAIN, place, place_width);
		columns_put_row(terminal, columns, profile, entry->row);
		terminal_pad(terminal, 2);
		terminal_put(terminal, INK_PLAIN,
			     entry->row->name ? entry->row->name : g_strchug(source));
		terminal_end_line(terminal);
	}
}

void text_report_write(const struct profile *profile, const struct report_style *style, FILE *out)
{
	struct terminal terminal = { .out = out, .style = *style };
	text_put_summary(&terminal, profile);
	for (size_t i = 0; i < G_N_ELEMENTS(rankings); i++)
		put_ranking(&terminal, profile, &rankings[i]);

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
	text_put_trust(&terminal, profile);
}
