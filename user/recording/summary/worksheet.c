#include "recording/summary/worksheet.h"

#include <math.h>

#include "recording/summary/import_times.h"
#include "recording/summary/kept.h"

bool worksheet_charges(const struct worksheet *sheet, const struct recorded_stack *stack)
{
	return stack->in_scope || (stack->line && sheet->scope_widened);
}

static void move_volume(struct figures *figures, int64_t bytes)
{
	double *of = figures->of;
	double mb = (double)bytes / BYTES_PER_MB;
	double for_python = of[MALLOC_MB] > 0 ? of[PYTHON_MALLOC_MB] / of[MALLOC_MB] : 0;
	of[MALLOC_MB] = MAX(of[MALLOC_MB] + mb, 0);
	of[ESTIMATED_MALLOC_MB] = MAX(of[ESTIMATED_MALLOC_MB] + mb, 0);
	of[PYTHON_MALLOC_MB] = for_python * of[MALLOC_MB];
}

static struct figures final_figures(const struct tally *tally, int64_t kept_bytes,
				    const struct correction *correction)
{
	struct figures figures = tally->figures;
	int64_t held_bytes = tally_held_bytes(tally) + kept_bytes;
	if (correction && correction_moves_growth(correction)) {
		move_volume(&figures, -correction->disowned_bytes);
		move_volume(&figures, correction->adopted_bytes);
		held_bytes =
			MAX(held_bytes + correction->adopted_bytes - correction->disowned_bytes, 0);
	}
	figures.of[HELD_MB] = (double)held_bytes / BYTES_PER_MB;
	figures.of[IN_USE_MB] = correction ? (double)correction->in_use_bytes / BYTES_PER_MB : 0;
	figures.of[HELD_ERROR_MB] =
		held_bytes ? sqrt(MAX(tally->held_variance, 0)) / BYTES_PER_MB : 0;
	if (stack_is_importing(tally->stack))
		figures.of[IMPORT_SEC] =
			figures_cpu_sec(&figures) + figures.of[WAIT_SEC] - figures.of[INFERRED_SEC];
	return figures;
}

/* What was disowned of the peak goes to those that adopted it, so that the sum is still the peak.
 */
static void set_at_peak(struct worksheet *sheet, const struct corrections *corrections)
{
	const GPtrArray *tallies = sheet->sums.tallies;
	double taken_mb = 0;
	double adopted_bytes = (double)corrections->unplaced_bytes;
	for (guint i = 0; i < tallies->len; i++) {
		const struct correction *correction =
			corrections_for(corrections, tallies->pdata[i]);
		int64_t bytes = tally_at_peak_bytes(tallies->pdata[i], sheet->sums.peak_number);
		int64_t taken = correction ? MIN(bytes, correction->disowned_bytes) : 0;
		sheet->figures[i].of[AT_PEAK_MB] = (double)(bytes - taken) / BYTES_PER_MB;
		taken_mb += (double)taken / BYTES_PER_MB;
		adopted_bytes += correction ? (double)correction->adopted_bytes : 0;
	}
	if (adopted_bytes > 0)
		sheet->unplaced.of[AT_PEAK_MB] =
			taken_mb * (double)corrections->unplaced_bytes / adopted_bytes;
	for (guint i = 0; adopted_bytes > 0 && i < tallies->len; i++) {
		const struct correction *correction =
			corrections_for(corrections, tallies->pdata[i]);
		if (correction)
			sheet->figures[i].of[AT_PEAK_MB] +=
				taken_mb * (double)correction->adopted_bytes / adopted_bytes;
	}
}

static bool has_python_frame(const struct recorded_stack *stack)
{
	return stack->depth && !stack->locations[stack->depth - 1]->function->native;
}

static void decide_scope(struct worksheet *sheet, struct profile *profile)
{
	if (recorded_code_is_marked(sheet->sums.code)) {
		profile_add_note(profile, MARKED_NOTE);
		return;
	}
	struct scope_shares shares = { 0 };
	for (guint i = 0; i < sheet->sums.tallies->len; i++) {
		const struct tally *tally = sheet->sums.tallies->pdata[i];
		if (has_python_frame(tally->stack))
			*(tally->stack->in_scope ? &shares.inside_sec : &shares.beyond_sec) +=
				figures_time_sec(&sheet->figures[i]);
	}
	sheet->scope_widened = scope_widens(recorded_code_scope(sheet->sums.code), shares, profile);
}

/* The time in which no thread ran, as if no two had run at once. It goes with the waits. */
static void infer_idle_time(struct worksheet *sheet)
{
	double idle_sec = (double)sheet->elapsed_ns / NS_PER_SEC;
	double wait_sec = 0;
	for (guint i = 0; i < sheet->sums.tallies->len; i++) {
		const struct tally *tally = sheet->sums.tallies->pdata[i];
		double *of = sheet->figures[i].of;
		idle_sec -= figures_cpu_sec(&sheet->figures[i]);
		wait_sec += of[IDLE_SEC] = tally->stack->depth ? of[WAIT_SEC] : 0;
	}
	for (guint i = 0; wait_sec > 0 && i < sheet->sums.tallies->len; i++)
		sheet->figures[i].of[IDLE_SEC] *= CLAMP(idle_sec / wait_sec, 0, 1);
}

/*
 * The kernel shares idle time among all waiting threads. A pool's idle workers, with no frame in
 * scope, would then hide a sleeping line: pass their shares on, as far as each line waited.
 */
static void share_idle_time(struct worksheet *sheet)
{
	double inside_sec = 0;
	double spare_sec = 0;
	for (guint i = 0; i < sheet->sums.tallies->len; i++) {
		const struct tally *tally = sheet->sums.tallies->pdata[i];
		*(tally->stack->in_scope ? &inside_sec : &spare_sec) +=
			sheet->figures[i].of[IDLE_SEC];
	}
	if (inside_sec <= 0 || spare_sec <= 0)
		return;

	double passed_sec = 0;
	for (guint i = 0; i < sheet->sums.tallies->len; i++) {
		const struct tally *tally = sheet->sums.tallies->pdata[i];
		double *of = sheet->figures[i].of;
		if (!tally->stack->in_scope)
			continue;
		double more = CLAMP(of[WAIT_SEC] - of[IDLE_SEC], 0,
				    spare_sec * of[IDLE_SEC] / inside_sec);
		of[IDLE_SEC] += more;
		passed_sec += more;
	}
	for (guint i = 0; i < sheet->sums.tallies->len; i++) {
		const struct tally *tally = sheet->sums.tallies->pdata[i];
		if (!tally->stack->in_scope)
			sheet->figures[i].of[IDLE_SEC] *= MAX(1 - passed_sec / spare_sec, 0);
	}
}

static void add_to_row(struct worksheet *sheet, struct worksheet_row blank,
		       const struct figures *figures, const struct correction *correction)
{
	struct worksheet_row *row = g_hash_table_lookup(sheet->rows, blank.account);
	if (!row) {
		row = g_memdup2(&blank, sizeof(blank));
		g_hash_table_insert(sheet->rows, (void *)row->account, row);
	}
	figures_add(&row->figures, figures);
	if (correction)
		correction_add(&row->correction, *correction);
}

static void add_to_rows(struct worksheet *sheet, const struct recorded_stack *stack,
			const struct figures *figures, const struct correction *correction)
{
	add_to_row(sheet,
		   (struct worksheet_row){ .line = stack->line, .account = &stack->line->account },
		   figures, correction);
	if (stack->function)
		add_to_row(sheet,
			   (struct worksheet_row){ .function = stack->function,
						   .account = &stack->function->account },
			   figures, correction);
}

/* Concurrency belongs to a line, not to any one stack through it. */
static void add_concurrency(struct worksheet *sheet)
{
	for (guint i = 0; i < sheet->sums.tallies->len; i++) {
		const struct tally *tally = sheet->sums.tallies->pdata[i];
		const struct recorded_line *line = tally->stack->line;
		if (!tally->figures.of[AWAIT_SEC] || !worksheet_charges(sheet, tally->stack))
			continue;
		const struct worksheet_row *row = g_hash_table_lookup(sheet->rows, &line->account);
		struct figures concurrency = { 0 };
		concurrency.of[AWAIT_PEAK_TASKS] = round(line->awaits.peak_tasks);
		concurrency.of[AWAIT_MEAN_TASKS] =
			row->figures.of[AWAIT_SEC] / line->awaits.occupied_sec;
		add_to_rows(sheet, tally->stack, &concurrency, NULL);
	}
}

struct worksheet *worksheet_create(const struct recording *recording,
				   const struct corrections *corrections, int64_t elapsed_ns,
				   struct profile *profile)
{
	struct worksheet *sheet = g_new0(struct worksheet, 1);
	sheet->sums = recording_sums(recording);
	sheet->elapsed_ns = elapsed_ns;
	sheet->corrections = corrections;
	sheet->unexplained = corrections->unexplained;
	sheet->unplaced.of[HELD_MB] = (double)corrections->unplaced_bytes / BYTES_PER_MB;
	sheet->rows = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	const GPtrArray *tallies = sheet->sums.tallies;
	g_autofree int64_t *kept_bytes = kept_within_peaks(&sheet->sums);
	sheet->figures = g_new(struct figures, tallies->len);
	for (guint i = 0; i < tallies->len; i++)
		sheet->figures[i] = final_figures(tallies->pdata[i], kept_bytes[i],
						  corrections_for(corrections, tallies->pdata[i]));
	set_at_peak(sheet, corrections);
	if (sheet->sums.infers_idle_time)
		infer_idle_time(sheet);
	share_idle_time(sheet);
	decide_scope(sheet, profile);

	for (guint i = 0; i < tallies->len; i++) {
		const struct tally *tally = tallies->pdata[i];
		figures_add(&sheet->totals, &sheet->figures[i]);
		if (worksheet_charges(sheet, tally->stack))
			add_to_rows(sheet, tally->stack, &sheet->figures[i],
				    corrections_for(corrections, tally));
		else
			figures_add(&sheet->outside, &sheet->figures[i]);
	}
	add_concurrency(sheet);
	return sheet;
}

void worksheet_destroy(struct worksheet *sheet)
{
	g_hash_table_unref(sheet->rows);
	g_free(sheet->figures);
	g_free(sheet);
}
