#include "report/text/source.h"

#include "report/text/columns.h"

#define TAB_WIDTH 4
#define MIN_SOURCE_WIDTH 30
#define CONTEXT_LINES 1
#define HOT_PERCENT 33
/* A listing that would be longer than this keeps only the lines that matter most, in half of it. */
#define MOST_ROWS 72
#define LEAST_SHARE 0.03
/* What a line takes, with its neighbours and its function's first line, and what a file does. */
#define LONE_LINE_ROWS 5
#define NEAR_LINES 3
#define FILE_ROWS 3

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

struct candidate {
	const struct source_file *file;
	const struct row *row;
	double share;
};

static double share_of(const struct figures *part, const struct figures *whole, enum metric metric)
{
	return whole->of[metric] > 0 ? part->of[metric] / whole->of[metric] : 0;
}

/* Its largest share of anything. Waits count for less, since some line has most even of few. */
static double largest_share(const struct profile *profile, const struct figures *figures)
{
	const struct figures *totals = &profile->totals;
	double time = MAX(profile_percent(profile, figures_time_sec(figures)),
			  profile_cpu_percent(profile, figures_cpu_sec(figures))) /
		      100;
	double size = MAX(figures_touched_mb(figures) / MAX(figures_touched_mb(totals), 1),
			  share_of(figures, totals, GPU_SEC));
	double waits = MAX(MIN(share_of(figures, totals, WAIT_SEC),
			       figures->of[WAIT_SEC] / MAX(profile->elapsed_sec, 0.001)),
			   share_of(figures, totals, AWAIT_SEC));
	return MAX(time, MAX(size, waits) / 2);
}

static int largest_first(const void *left, const void *right)
{
	return COMPARE(((const struct candidate *)right)->share,
		       ((const struct candidate *)left)->share);
}

static GArray *find_candidates(const struct terminal *terminal, const struct profile *profile)
{
	GArray *candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));
	for (guint i = 0; i < profile->files->len; i++) {
		const struct source_file *file = profile->files->pdata[i];
		for (guint at = 0; at < file->lines->len; at++) {
			const struct row *row = &g_array_index(file->lines, struct row, at);
			struct candidate candidate = { file, row,
						       largest_share(profile, &row->figures) };
			if (columns_over_threshold(terminal, profile, row))
				g_array_append_val(candidates, candidate);
		}
	}
	g_array_sort(candidates, largest_first);
	return candidates;
}

/* About how many rows a line adds to those before it. */
static int rows_for(const struct candidate *candidates, guint index)
{
	int rows = FILE_ROWS + LONE_LINE_ROWS;
	for (guint i = 0; i < index; i++) {
		int64_t distance =
			ABS((int64_t)candidates[i].row->line - candidates[index].row->line);
		if (candidates[i].file == candidates[index].file)
			rows = MIN(rows, distance <= NEAR_LINES ? (int)distance : LONE_LINE_ROWS);
	}
	return MAX(rows, 1);
}

/* One who gives a threshold has said what to list. */
static guint count_listed(const struct text_filter *filter, const GArray *candidates)
{
	if (filter->full || filter->reduced || filter->min_percent || filter->min_mallocs ||
	    filter->min_mb)
		return candidates->len;
	const struct candidate *all = (const struct candidate *)candidates->data;
	guint short_count = 0;
	int rows = 0;
	for (guint i = 0; i < candidates->len && rows <= MOST_ROWS; i++) {
		rows += rows_for(all, i);
		short_count += rows <= MOST_ROWS / 2 && all[i].share >= LEAST_SHARE;
	}
	return rows <= MOST_ROWS ? candidates->len : short_count;
}

struct listing {
	GHashTable *wanted;      /* a set of struct row */
	const struct row **rows; /* by line number; NULL where there is nothing to show */
	bool *shown;
	uint64_t columns;
	bool is_whole;
};

static void show_around(const struct source_file *file, bool *shown, uint32_t line)
{
	if (file->warning && g_str_has_prefix(file->warning, "source not available"))
		return;
	for (uint32_t at = line > CONTEXT_LINES ? line - CONTEXT_LINES : 1;
	     at <= MIN(line + CONTEXT_LINES, file->text->len); at++)
		shown[at] |= strcmp(file->text->pdata[at - 1], "\n") != 0;
}

/* Whether a wanted line comes before the next function does. */
static bool leads_to_wanted(const struct source_file *file, const struct listing *listing,
			    guint function)
{
	const struct row *functions = (const struct row *)file->functions->data;
	uint32_t end = function + 1 < file->functions->len ? functions[function + 1].line
							   : file->text->len + 1;
	for (uint32_t line = functions[function].line; line < end; line++)
		if (g_hash_table_contains(listing->wanted, listing->rows[line]))
			return true;
	return false;
}

static void choose_lines(const struct terminal *terminal, const struct profile *profile,
			 const struct source_file *file, struct listing *listing)
{
	/* A neighbour may be the very line that the user asked to leave out. */
	const struct text_filter *filter = &terminal->style.text;
	bool has_context = !filter->reduced && !filter->min_percent && !filter->min_mallocs;
	for (guint i = 0; i < file->lines->len; i++) {
		const struct row *row = &g_array_index(file->lines, struct row, i);
		uint64_t columns = columns_in_use(terminal, profile, row);
		if (columns)
			listing->rows[row->line] = row;
		if (!g_hash_table_contains(listing->wanted, row))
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
		listing->shown[function->line] |=
			columns_in_use(terminal, profile, function) &&
			(listing->is_whole || leads_to_wanted(file, listing, i));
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
	bool hot = row && profile_percent(profile, figures_cpu_sec(&row->figures)) >= HOT_PERCENT;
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

static void put_file(struct terminal *terminal, const struct profile *profile,
		     const struct source_file *file, struct listing listing)
{
	guint count = file->text->len;
	g_autofree const struct row **rows = g_new0(const struct row *, count + 1);
	g_autofree bool *shown = g_new0(bool, count + 1);
	listing.rows = rows;
	listing.shown = shown;
	choose_lines(terminal, profile, file, &listing);

	int number_width = MAX(g_snprintf(NULL, 0, "%u", count), (int)strlen("line"));
	listing.columns = columns_fit((listing.columns | SHARE_COLUMNS) &
					      ~(CPU_SHARE_COLUMNS | COLUMN(COLUMN_CPU) |
						COLUMN(AT_PEAK_MB) | ERROR_COLUMNS),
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
}

void text_put_sources(struct terminal *terminal, const struct profile *profile)
{
	g_autoptr(GArray) candidates = find_candidates(terminal, profile);
	guint count = count_listed(&terminal->style.text, candidates);
	g_autoptr(GHashTable) wanted = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) files = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < count; i++) {
		const struct candidate *candidate = &g_array_index(candidates, struct candidate, i);
		g_hash_table_add(wanted, (void *)candidate->row);
		g_hash_table_add(files, (void *)candidate->file);
	}
	struct listing listing = { .wanted = wanted, .is_whole = count == candidates->len };
	for (guint i = 0; i < profile->files->len; i++)
		if (g_hash_table_contains(files, profile->files->pdata[i]))
			put_file(terminal, profile, profile->files->pdata[i], listing);

	guint quiet_files = profile->files->len - g_hash_table_size(files);
	terminal_end_line(terminal);
	if (!candidates->len)
		terminal_paragraph(terminal, INK_PLAIN,
				   "No line in scope took enough time or memory to show.");
	else if (!listing.is_whole)
		terminal_paragraph(terminal, INK_FAINT,
				   "%u lesser %s left out. scalene-bpf view --full lists all.",
				   candidates->len - count,
				   candidates->len - count == 1 ? "line is" : "lines are");
	else if (quiet_files)
		terminal_paragraph(terminal, INK_FAINT, "%u more %s only quiet lines.", quiet_files,
				   quiet_files == 1 ? "file has" : "files have");
}
