#include "recording/summary/slow_leak_rows.h"

#include "recording/summary/frames.h"

static bool is_named(const struct profile *profile, const struct recorded_line *line)
{
	for (guint i = 0; i < profile->leaks->len; i++) {
		const struct leak *leak = &g_array_index(profile->leaks, struct leak, i);
		if (leak->line == line->line && strcmp(leak->file, line->file->display_path) == 0)
			return true;
	}
	return false;
}

void slow_leak_rows_add(const struct worksheet *sheet, GHashTable *places, struct profile *profile)
{
	double named_mb_per_sec = 0;
	double unnamed_mb_per_sec = sheet->corrections->slow_growth_mb_per_sec;
	for (guint i = 0; i < sheet->sums.tallies->len; i++) {
		const struct tally *tally = sheet->sums.tallies->pdata[i];
		const struct correction *correction = corrections_for(sheet->corrections, tally);
		const struct recorded_line *line = tally->stack->line;
		if (!correction || !correction->slow_leak.mb_per_sec)
			continue;
		if (!worksheet_charges(sheet, tally->stack)) {
			unnamed_mb_per_sec += correction->slow_leak.mb_per_sec;
			continue;
		}
		if (is_named(profile, line))
			continue;
		const struct worksheet_row *row = g_hash_table_lookup(sheet->rows, &line->account);
		const struct slow_leak *in_all = &row->correction.slow_leak;
		struct leak leak = { g_strdup(line->file->display_path),
				     line->line,
				     figure_round(in_all->likelihood),
				     figure_round(in_all->mb_per_sec),
				     g_strdup(in_all->evidence),
				     frames_of_stack(places, tally->stack, profile) };
		g_array_append_val(profile->leaks, leak);
		named_mb_per_sec += in_all->mb_per_sec;
	}
	profile_sort_leaks(profile);

	/* What the interval alone could not explain may now be. */
	if (profile->growth.mb_per_sec < 2 * named_mb_per_sec) {
		profile->growth.mb_per_sec = 0;
		g_array_set_size(profile->growth.candidates, 0);
	}
	double leaked_mb_per_sec = -named_mb_per_sec;
	for (guint i = 0; i < profile->leaks->len; i++)
		leaked_mb_per_sec += g_array_index(profile->leaks, struct leak, i).mb_per_sec;
	/* And the interval alone may explain what the others could not. */
	if (!profile->growth.mb_per_sec && unnamed_mb_per_sec > 2 * MAX(leaked_mb_per_sec, 0))
		profile->growth.mb_per_sec = figure_round(unnamed_mb_per_sec);
}
