#include "recording/summary/unattributed.h"

/* Blocks bring some with them: their allocator's headers, and the gaps between them. */
#define MIN_SHARE_OF_GROWTH 0.5

struct figures unattributed_figures(const struct worksheet *sheet)
{
	struct figures figures = { 0 };
	figures.of[HELD_MB] = (double)sheet->sums.unattributed->bytes / BYTES_PER_MB;
	figures.of[AT_PEAK_MB] = (double)sheet->sums.unattributed_at_peak_bytes / BYTES_PER_MB;
	const GPtrArray *processes = sheet->sums.tasks->processes;
	for (guint i = 0; i < processes->len; i++)
		figures.of[IN_USE_MB] +=
			corrections_in_use_mb(sheet->corrections, processes->pdata[i]);
	figures.of[IN_USE_MB] = MAX(figures.of[IN_USE_MB] - sheet->totals.of[IN_USE_MB], 0);
	figures_add(&figures, &sheet->unplaced);
	return figures;
}

void unattributed_add_growth(const struct worksheet *sheet, struct profile *profile)
{
	const struct holding *unattributed = sheet->sums.unattributed;
	struct trend trend = trend_of(unattributed, sheet->elapsed_ns);
	if (!trend.bytes_per_sec)
		return;
	double risen_mb = trend_gain_mb(trend, sheet->elapsed_ns);
	double in_all_mb = rise_mb(sheet->sums.resident, trend.from_ns, sheet->elapsed_ns);
	if (risen_mb < MAX(MIN_UNATTRIBUTED_GROWTH_MB, MIN_SHARE_OF_GROWTH * in_all_mb))
		return;
	profile->growth.mb_per_sec =
		MAX(profile->growth.mb_per_sec, figure_round(trend.bytes_per_sec / BYTES_PER_MB));
	/* The lines that hold the most have nothing to do with it. */
	g_array_set_size(profile->growth.candidates, 0);
}
