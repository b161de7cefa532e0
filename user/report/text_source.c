/* One file's source with its figures beside it, and quiet stretches folded away. */
#include "report/text.h"
#include "report/text_columns.h"

#define TAB_WIDTH 4
#define MIN_SOURCE_WIDTH 30
#define CONTEXT_LINES 1
#define HOT_PERCENT 33

char *source_line_text(const struct source_file *file, uint32_t line)
{
	GString *text = g_string_new(NULL);
	for (const char *at = file->text->pdata[line - 1]; *at; at++) {
		if (*at == '\t')
			g_string_append_printf(text, "%*s",
					       (int)(TAB_WIDTH - text->len % TAB_WIDTH), "");
		else
			g_string_append_c(text, *at);
	}
	return g_strchomp(g_string_free(text, FALSE));
}

struct listing {
	const struct row **rows; /* by line number; NULL where there is nothing to show */
	bool *shown;
	unsigned columns;
};

static void show_around(const struct source_file *file, bool *shown, uint32_t line)
{
	if (file->warning && g_str_has_prefix(file->warning, "source not available"))
		return;
	for (uint32_t at = line > CONTEXT_LINES ? line - CONTEXT_LINES : 1;
	     at <= MIN(line + CONTEXT_LINES, file->text->len); at++)
		shown[at] |= strcmp(file->text->pdata[at - 1], "\n") != 0;
}

static void choose_lines(const struct terminal *terminal, const struct profile *profile,
			 const struct source_file *file, struct listing *listing)
{
	/* A neighbour may be the very line that the user asked to leave out. */
	const struct text_filter *filter = &terminal->style.text;
	bool has_context = !filter->reduced && !filter->min_percent && !filter->min_mallocs;
	for (guint i = 0; i < file->lines->len; i++) {
		const struct row *row = &g_array_index(file->lines, struct row, i);
		unsigned columns = columns_in_use(terminal, profile, row);
		if (columns)
			listing->rows[row->line] = row;
		if (!columns_over_threshold(terminal, profile, row))
			continue;
		listing->columns |= columns;
		listing->shown[row->line] = true;
		if (has_context)
			show_around(file, listing->shown, row->line);
	}
	if (!has_context)
		return;
	for (guint i = 0; i < file->functions->len; i++) {
		const struct row *function = &g_array_index(file->functions, struct row, i);
		listing->shown[function->line] |= columns_in_use(terminal, profile, function) != 0;
	}
	/* A fold that hides a single line saves nothing. */
	for (guint line = 2; line < file->text->len; line++)
		listing->shown[line] |= listing->shown[line - 1] && listing->shown[line + 1];
}

static void put_heading(struct terminal *terminal, const struct profile *profile,
			const struct source_file *file)
{
	struct figures totals = source_file_totals(file);
	g_autofree char *share = g_strdup_printf(
		": %.0f%% of the time", profile_percent(profile, figures_time_sec(&totals)));
	terminal_end_line(terminal);
	terminal_put_tail(terminal, INK_BOLD, file->path,
			  MIN(text_width(file->path), terminal->style.width - text_width(share)));
	terminal_put(terminal, INK_PLAIN, share);
	terminal_end_line(terminal);
	if (file->warning)
		terminal_paragraph(terminal, INK_WARNING, "(%s)", file->warning);
}

static void put_line(struct terminal *terminal, const struct profile *profile,
		     const struct source_file *file, const struct listing *listing, uint32_t line,
		     int number_width)
{
	const struct row *row = listing->rows[line];
	bool hot = row && profile_percent(profile, figures_time_sec(&row->figures)) >= HOT_PERCENT;
	enum ink ink = row ? INK_PLAIN : INK_FAINT;
	g_autofree char *number = g_strdup_printf("%u", line);
	g_autofree char *text = source_line_text(file, line);
	terminal_put_right(terminal, hot ? INK_HOT : ink, number, number_width);
	columns_put_row(terminal, listing->columns, profile, row);
	terminal_put_right(terminal, INK_FAINT, "│", 2);
	terminal_pad(terminal, 1);
	terminal_put(terminal, hot ? INK_HOT : ink, text);
	terminal_end_line(terminal);
}

bool text_put_source(struct terminal *terminal, const struct profile *profile,
		     const struct source_file *file)
{
	guint count = file->text->len;
	g_autofree const struct row **rows = g_new0(const struct row *, count + 1);
	g_autofree bool *shown = g_new0(bool, count + 1);
	struct listing listing = { rows, shown, 0 };
	choose_lines(terminal, profile, file, &listing);
	if (!listing.columns)
		return false;

	int number_width = MAX(g_snprintf(NULL, 0, "%u", count), (int)strlen("line"));
	listing.columns = columns_fit((listing.columns | SHARE_COLUMNS) & ~(unsigned)COLUMN_CPU,
				      terminal->style.width - number_width - 3 - MIN_SOURCE_WIDTH);
	put_heading(terminal, profile, file);
	terminal_put_right(terminal, INK_FAINT, "line", number_width);
	columns_put_headings(terminal, listing.columns);
	terminal_end_line(terminal);

	bool started = false;
	for (uint32_t line = 1; line <= count; line++) {
		if (!shown[line])
			continue;
		if (started && !shown[line - 1]) {
			terminal_put_right(terminal, INK_FAINT, "⋮", number_width);
			terminal_end_line(terminal);
		}
		put_line(terminal, profile, file, &listing, line, number_width);
		started = true;
	}
	return true;
}
