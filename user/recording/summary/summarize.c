#include "recording/summary/summarize.h"

#include "recording/summary/file_rows.h"
#include "recording/summary/import_times.h"
#include "recording/summary/leaks.h"
#include "recording/summary/rounding.h"
#include "recording/summary/slow_leak_rows.h"
#include "recording/summary/stall_rows.h"
#include "recording/summary/task_rows.h"
#include "recording/summary/unattributed.h"

static void add_footprint(const struct worksheet *sheet, struct profile *profile)
{
	g_autoptr(GArray) points = rounded_points(sheet->sums.footprint, sheet->elapsed_ns);
	if (points)
		g_array_append_vals(profile->footprint, points->data, points->len);

	const struct tally *setter = sheet->sums.peak_setter;
	if (!setter || !worksheet_charges(sheet, setter->stack))
		return;
	profile->peak_file = g_strdup(setter->stack->line->file->display_path);
	profile->peak_line = setter->stack->line->line;
	const double *of = sheet->figures[setter->index].of;
	if (of[MALLOC_MB] > 0)
		profile->peak_python_fraction = figure_round(of[PYTHON_MALLOC_MB] / of[MALLOC_MB]);
}

static void add_totals(struct worksheet *sheet, struct profile *profile)
{
	const struct recorded_sums *sums = &sheet->sums;
	int64_t elapsed_ns = sheet->elapsed_ns;
	profile->slice_sec = (double)activity_slice_ns(elapsed_ns) / NS_PER_SEC;
	profile->elapsed_sec = figure_round((double)elapsed_ns / NS_PER_SEC);
	profile->trust.scope_widened = sheet->scope_widened;
	struct figures unattributed = unattributed_figures(sheet);
	figures_add(&sheet->totals, &unattributed);
	profile->totals = rounded_with_holding(sheet->totals, sums->footprint, elapsed_ns);
	profile->unattributed = rounded_with_holding(unattributed, sums->unattributed, elapsed_ns);
	profile->outside = rounded_with_holding(
		sheet->outside, sheet->scope_widened ? sums->nowhere : sums->outside, elapsed_ns);
	raise_peak(&profile->outside);
	raise_peak(&profile->unattributed);
	if (profile->totals.of[HELD_MB] > profile->totals.of[PEAK_MB] * 1.01 &&
	    sums->tasks->processes->len > 1)
		profile_add_note(profile, "What is held counts each process at its own end. They "
					  "did not hold it all at once, so it is above the peak.");
}

void recording_summarize_leaks(const struct recording *recording,
			       const struct corrections *corrections, int64_t elapsed_ns,
			       struct profile *profile)
{
	struct worksheet *sheet = worksheet_create(recording, corrections, elapsed_ns, profile);
	g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
	add_totals(sheet, profile);
	leaks_find(sheet, places, profile);
	slow_leak_rows_add(sheet, places, profile);
	worksheet_destroy(sheet);
}

void recording_summarize(const struct recording *recording, const struct corrections *corrections,
			 int64_t elapsed_ns, struct profile *profile)
{
	struct worksheet *sheet = worksheet_create(recording, corrections, elapsed_ns, profile);
	const struct recorded_sums *sums = &sheet->sums;
	add_totals(sheet, profile);
	g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
	task_rows_add(sheet, places, profile);
	file_rows_add(sheet, profile);
	leaks_find(sheet, places, profile);
	stall_rows_add(sums->stalls, places, profile);
	unattributed_add_growth(sheet, profile);
	slow_leak_rows_add(sheet, places, profile);
	import_times_add(sums, profile);
	add_footprint(sheet, profile);
	profile_add_loss(profile, "stacks_shortened", sums->shortened_stacks);
	recorded_code_describe(sums->code, profile);
	worksheet_destroy(sheet);
}
