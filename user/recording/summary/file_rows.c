#include "recording/summary/file_rows.h"

#include "profile/order.h"
#include "recording/summary/rounding.h"

#define SHOWN_NATIVE_LEAVES 5

/* `files` maps each struct recorded_file that has been met to its struct source_file. */
static struct source_file *source_file_for(GHashTable *files, struct recorded_file *recorded,
					   struct profile *profile)
{
	struct source_file *file = g_hash_table_lookup(files, recorded);
	if (file)
		return file;
	file = profile_add_file(profile, recorded->display_path);
	strings_extend(file->text, recorded_file_text(recorded));
	file->warning = g_strdup(recorded->warning);
	g_hash_table_insert(files, recorded, file);
	return file;
}

/* Adopted growth is drawn as the straight line that it was found to be. */
static void add_adopted_growth(const struct worksheet *sheet, const struct correction *correction,
			       struct row *row)
{
	double *of = row->figures.of;
	double mb = (double)correction->adopted_bytes / BYTES_PER_MB;
	double from_ns = (double)correction->adopted.from_ns;
	double duration_ns = MAX((double)sheet->elapsed_ns - from_ns, 1);
	of[PEAK_MB] += mb;
	of[AVERAGE_MB] += mb / 2 * duration_ns / (from_ns + duration_ns);
	row->figures = rounded(row->figures);

	if (!row->held) {
		row->held = rounded_points(sheet->sums.footprint, sheet->elapsed_ns);
		for (guint i = 0; row->held && i < row->held->len; i++)
			g_array_index(row->held, struct point, i).mb = 0;
	}
	for (guint i = 0; row->held && i < row->held->len; i++) {
		struct point *point = &g_array_index(row->held, struct point, i);
		point->mb = figure_round(point->mb + mb * MAX((double)point->time_ns - from_ns, 0) /
							     duration_ns);
	}
}

static int busiest_leaf_first(const void *left, const void *right)
{
	const struct native_leaf *a = left;
	const struct native_leaf *b = right;
	return a->seconds != b->seconds ? COMPARE(b->seconds, a->seconds)
					: strcmp(a->function, b->function);
}

static GArray *busiest_leaves(GHashTable *nanoseconds)
{
	GArray *leaves = native_leaves_create();
	GHashTableIter iterator;
	const struct native_function *function = NULL;
	void *time_ns = NULL;
	g_hash_table_iter_init(&iterator, nanoseconds);
	while (g_hash_table_iter_next(&iterator, (void **)&function, &time_ns)) {
		struct native_leaf leaf = { g_strdup(function->library), g_strdup(function->name),
					    figure_round((double)(intptr_t)time_ns / NS_PER_SEC) };
		g_array_append_val(leaves, leaf);
	}
	g_array_sort(leaves, busiest_leaf_first);
	return g_array_set_size(leaves, MIN(leaves->len, SHOWN_NATIVE_LEAVES));
}

static struct row make_row(const struct worksheet *sheet, const struct worksheet_row *sums)
{
	const struct recorded_line *line = sums->line;
	const struct holding *holding =
		correction_believed_holding(&sums->correction, sums->account);
	struct row row = { .line = line ? line->line : sums->function->first_line,
			   .name = line ? NULL : g_strdup(sums->function->name),
			   .figures =
				   rounded_with_holding(sums->figures, holding, sheet->elapsed_ns),
			   .held = rounded_points(holding, sheet->elapsed_ns) };
	if (sums->correction.adopted_bytes)
		add_adopted_growth(sheet, &sums->correction, &row);
	if (holding != &sums->account->all)
		raise_peak(&row.figures);
	if (line && line->awaits.names)
		row.task_names =
			strings_extend(g_ptr_array_new_with_free_func(g_free), line->awaits.names);
	if (line && line->native_leaves)
		row.native_leaves = busiest_leaves(line->native_leaves);
	return row;
}

void file_rows_add(const struct worksheet *sheet, struct profile *profile)
{
	g_autoptr(GHashTable) files = g_hash_table_new(NULL, NULL);
	FOR_EACH_VALUE (const struct worksheet_row, sums, sheet->rows) {
		if (!has_figures(&sums->figures))
			continue;
		struct source_file *file = source_file_for(
			files, sums->line ? sums->line->file : sums->function->file, profile);
		struct row row = make_row(sheet, sums);
		g_array_append_val(sums->line ? file->lines : file->functions, row);

		if (row.line > file->text->len && !file->warning)
			file->warning = g_strdup("this file is shorter than the code that ran");
		while (file->text->len < row.line)
			g_ptr_array_add(file->text, g_strdup("\n"));
	}
	profile_sort_files(profile);
}
