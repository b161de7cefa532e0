#include "profile/order.h"

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left;
	const struct row *b = right;
	return a->line != b->line ? COMPARE(a->line, b->line) : g_strcmp0(a->name, b->name);
}

static int compare_files(const void *left, const void *right)
{
	const struct source_file *a = *(struct source_file *const *)left;
	const struct source_file *b = *(struct source_file *const *)right;
	struct figures first = source_file_totals(a);
	struct figures second = source_file_totals(b);
	double lead = figures_time_sec(&second) - figures_time_sec(&first);
	return lead != 0 ? COMPARE(lead, 0) : strcmp(a->path, b->path);
}

void profile_sort_files(struct profile *profile)
{
	for (guint i = 0; i < profile->files->len; i++) {
		struct source_file *file = profile->files->pdata[i];
		g_array_sort(file->lines, compare_rows);
		g_array_sort(file->functions, compare_rows);
	}
	g_ptr_array_sort(profile->files, compare_files);
}
