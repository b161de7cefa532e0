#include "recording/summary/stall_rows.h"

#include "recording/summary/frames.h"

static int most_time_first(const void *left, const void *right)
{
	return COMPARE(((const struct blamed_stalls *)right)->sums.total_sec,
		       ((const struct blamed_stalls *)left)->sums.total_sec);
}

static struct stall *find_row(GArray *rows, const char *file, uint32_t line)
{
	for (guint i = 0; i < rows->len; i++) {
		struct stall *row = &g_array_index(rows, struct stall, i);
		if (row->line == line && strcmp(row->file, file) == 0)
			return row;
	}
	return NULL;
}

static struct stall *row_for(const struct blamed_stalls *blamed, GHashTable *places,
			     struct profile *profile)
{
	GArray *rows = profile->stalls;
	const struct location *location = blamed->location;
	const char *file =
		location && location->line ? location->function->file->display_path : NULL;
	struct stall *row = file ? find_row(rows, file, location->line) : NULL;
	bool has_line = row || (file && rows->len < MAX_STALLS);
	row = has_line ? row : find_row(rows, "", 0);
	if (row)
		return row;
	struct stall blank = {
		.file = g_strdup(has_line ? file : ""),
		.function = g_strdup(has_line ? location->function->name : ""),
		.line = has_line ? location->line : 0,
		.frames = has_line ? frames_of_stack(places, blamed->stack, profile)
				   : g_array_new(FALSE, FALSE, sizeof(uint32_t)),
	};
	g_array_append_val(rows, blank);
	return &g_array_index(rows, struct stall, rows->len - 1);
}

void stall_rows_add(const struct recorded_stalls *stalls, GHashTable *places,
		    struct profile *profile)
{
	g_autoptr(GArray) list = recorded_stalls_list(stalls);
	g_array_sort(list, most_time_first);
	for (guint i = 0; i < list->len; i++) {
		const struct blamed_stalls *blamed = &g_array_index(list, struct blamed_stalls, i);
		stall_sums_add(&row_for(blamed, places, profile)->sums, &blamed->sums);
	}
	for (guint i = 0; i < profile->stalls->len; i++) {
		struct stall_sums *sums = &g_array_index(profile->stalls, struct stall, i).sums;
		sums->total_sec = figure_round(sums->total_sec);
		sums->longest_sec = figure_round(sums->longest_sec);
		for (int cause = 0; cause < STALL_CAUSES; cause++)
			sums->seconds[cause] = figure_round(sums->seconds[cause]);
	}
	stalls_sort(profile->stalls);
}
