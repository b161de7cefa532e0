#include "gate/suppressions.h"

#include <math.h>

#include "gate/amounts.h"
#include "gate/operations.h"
#include "gate/sampling.h"

/* Probe coverages this far apart see different heaps, by up to this share of the peak. */
#define COVERAGE_GAP 0.5
#define COVERAGE_FACTOR 4
#define COVERAGE_DOUBT 0.25
#define LEAK_MB 0.25
#define LEAK_SHARE 0.1
#define LEAK_ERRORS 2
/* Code that resumes after a trap runs slowly for a moment, by up to this share of the trap's time.
 */
#define TRAP_AFTERMATH 0.2

/* Whether a line is in a function on one side only. */
static bool is_only_on(const struct subject *subject, enum side side, const char *line)
{
	return subject->body[side] && g_hash_table_contains(subject->body[side], line) &&
	       !(subject->body[!side] && g_hash_table_contains(subject->body[!side], line));
}

/* With a `taker`, only the lines that it gained count. */
static bool lost_code(const struct subject *giver, const struct subject *taker)
{
	if (!giver->is_edited || !giver->body[BASE])
		return false;
	GHashTableIter iterator;
	char *line = NULL;
	g_hash_table_iter_init(&iterator, giver->body[BASE]);
	while (g_hash_table_iter_next(&iterator, (void **)&line, NULL))
		if (is_only_on(giver, BASE, line) && (!taker || is_only_on(taker, NEW, line)))
			return true;
	return false;
}

static bool calls(const struct subject *caller, const struct subject *callee, enum side side)
{
	return callee->function[side] &&
	       g_hash_table_contains(callee->function[side]->callers, caller->function[side]);
}

/* A new function may have its work from anywhere. An old one must show where it took it from. */
static bool may_have_given(const struct subject *giver, const struct subject *taker, bool fell)
{
	if (!giver->is_on[NEW] && (!taker->is_on[BASE] || calls(taker, giver, BASE)))
		return fell;
	if (taker->is_on[BASE])
		return fell && lost_code(giver, taker);
	return (fell || calls(giver, taker, NEW)) && lost_code(giver, NULL);
}

/* New functions are weighed together. */
bool is_moved_work(const struct candidate *candidate, double rise)
{
	const struct comparison *comparison = candidate->comparison;
	const struct subject *subject = candidate->subject;
	if (!subject->is_edited)
		return false;
	g_autofree double *series = g_new0(double, comparison->runs);
	double gained = 0;
	double saved = 0;
	double error = 0;
	bool has_giver = false;
	for (guint i = 1; i < comparison->subjects->len; i++) {
		const struct subject *other = subject_at(comparison, i);
		double change = subject_rise(comparison, other, candidate->measure);
		if (other == subject ||
		    (!subject->is_on[BASE] && !other->is_on[BASE] && !other->is_ignored)) {
			gained += change;
		} else if (may_have_given(other, subject, change < 0)) {
			saved += MAX(-change, 0);
			has_giver = true;
		} else {
			continue;
		}
		series_add(comparison, series, other, candidate->measure, 1);
		error = hypot(error, sampling_error_of_rise(comparison, other, candidate->measure));
	}
	if (!has_giver || gained <= 0)
		return false;
	/* What is left over is measured against the function, and not the whole group. */
	double own_rise = rise * (1 - saved / gained);
	double own_base = subject_mean(comparison, subject, candidate->measure, NEW) - own_rise;
	struct evidence group = noise_weigh(candidate->noise, subject, series, error);
	return !is_large(candidate, own_rise, own_base) ||
	       MIN(group.p_value, group.relative_p_value) >= noise_limit(candidate->noise);
}

static double mean_coverage(const struct run_set *side)
{
	double mean = 0;
	for (guint i = 0; i < side->runs->len; i++)
		mean += g_array_index(side->runs, struct run, i).allocation_coverage /
			side->runs->len;
	return mean;
}

/* How much of a change in the whole run's memory may be no change in the code that is gated. */
static double doubt_in_whole(const struct comparison *comparison, enum measure measure)
{
	const struct subject *whole = subject_at(comparison, 0);
	double base = mean_coverage(&comparison->sides[BASE]);
	double new = mean_coverage(&comparison->sides[NEW]);
	double doubt = 0;
	if (measure != MEASURE_RESIDENT &&
	    (fabs(new - base) >= COVERAGE_GAP || MAX(base, new) > COVERAGE_FACTOR * MIN(base, new)))
		doubt = MIN(
			subject_mean(comparison, whole, MEASURE_ESTIMATED, new < base ? NEW : BASE),
			COVERAGE_DOUBT * subject_mean(comparison, whole, MEASURE_PEAK, BASE));
	for (guint i = 1; i < comparison->subjects->len && measure_is_peak(measure); i++)
		if (subject_at(comparison, i)->is_ignored)
			doubt += MAX(
				subject_rise(comparison, subject_at(comparison, i), MEASURE_PEAK),
				0);
	return doubt;
}

/*
 * Arenas and heap growth go to whichever function next needs room, and while the probes are off,
 * memory that is reused is not seen at all. Such a change counts only if the whole run shares it.
 */
static bool is_estimation(const struct candidate *candidate, const struct evidence *evidence)
{
	const struct comparison *comparison = candidate->comparison;
	const struct subject *subject = candidate->subject;
	double rise = evidence->amount[NEW] - evidence->amount[BASE];
	double before = evidence->amount[BASE];
	bool is_partial = run_set_is_lower_bound(&comparison->sides[BASE], MEASURE_ALLOCATED) ||
			  run_set_is_lower_bound(&comparison->sides[NEW], MEASURE_ALLOCATED);
	if (rise < 0 && run_set_is_lower_bound(&comparison->sides[NEW], candidate->measure))
		return true;
	if (candidate->measure == MEASURE_COPIED)
		return false;
	double doubt = doubt_in_whole(comparison, candidate->measure);
	if (!subject->code.function)
		return !is_large(candidate, fabs(rise) - doubt, before);

	double whole_rise = subject_rise(comparison, subject_at(comparison, 0), candidate->measure);
	if ((rise < 0 ? -whole_rise : whole_rise) - doubt >= fabs(rise) / 2)
		return false;
	if (candidate->measure != MEASURE_ALLOCATED && (is_partial || !subject->is_on[BASE]))
		return true;
	doubt = subject_mean(comparison, subject, MEASURE_ESTIMATED, rise < 0 ? BASE : NEW);
	return !is_large(candidate, fabs(rise) - doubt, before);
}

static bool is_sampling_bias(const struct candidate *candidate, const struct evidence *evidence)
{
	double rise = evidence->amount[NEW] - evidence->amount[BASE];
	double bias = sampling_bias_of_rise(candidate->comparison, candidate->subject,
					    candidate->measure);
	return bias * rise > 0 &&
	       !is_large(candidate, fabs(rise) - fabs(bias), evidence->amount[BASE]);
}

/*
 * A function's wall time is listed for its waiting alone. And unless the sides took turns on the
 * machine, a wait that may have been for a CPU proves nothing.
 */
static bool is_covered_wall_time(const struct candidate *candidate, const struct evidence *evidence)
{
	const struct comparison *comparison = candidate->comparison;
	double rise = evidence->amount[NEW] - evidence->amount[BASE];
	if (candidate->subject->code.function &&
	    subject_rise(comparison, candidate->subject, MEASURE_CPU) / rise > 0.5 &&
	    isfinite(policy_setting(comparison->policy, RULE_THRESHOLD, MEASURE_CPU,
				    candidate->subject->code)))
		return true;
	if (comparison->interleaved && comparison_knows_spread(comparison))
		return false;
	double queued = subject_rise(comparison, candidate->subject, MEASURE_QUEUED);
	return queued / rise > 0.5 ||
	       !is_large(candidate, fabs(rise) - MAX(queued, 0), evidence->amount[BASE]);
}

/* Stacks have no peak. What they allocated is the most that they can have added to one. */
static double part_amount(const struct candidate *candidate, const struct operation_part *part,
			  enum side side)
{
	enum measure measure =
		candidate->measure == MEASURE_PEAK ? MEASURE_ALLOCATED : candidate->measure;
	return part->amounts[side].of[measure] *
	       summed_figure_scale(candidate->comparison, side, measure);
}

/* What an entry has on one side, in the operations that do not have it on the other. */
static double amount_only_on(const struct candidate *candidate, const void *entry, enum side side)
{
	const GPtrArray *operations = candidate->comparison->operations;
	double amount = 0;
	for (guint i = 0; i < operations->len; i++) {
		const struct subject *other = operations->pdata[i];
		const struct operation_part *part =
			g_hash_table_lookup(other->parts->by_entry, entry);
		if (part && part_amount(candidate, part, !side) <= 0)
			amount += part_amount(candidate, part, side);
	}
	return amount;
}

/*
 * A fixture for a whole session, an import or a collection falls to whichever operation comes
 * first. Functions and the whole run still answer for those. Ignored functions count nowhere.
 */
static bool is_not_its_own(const struct candidate *candidate, const struct evidence *evidence)
{
	const struct operation_parts *parts = candidate->subject->parts;
	enum side high = evidence->amount[NEW] > evidence->amount[BASE] ? NEW : BASE;
	double explained = 0;
	if (measure_is_time(candidate->measure))
		explained = MAX(parts->gc_sec[high] * summed_figure_scale(candidate->comparison,
									  high, MEASURE_CPU) -
					parts->gc_sec[!high] *
						summed_figure_scale(candidate->comparison, !high,
								    MEASURE_CPU),
				0);
	GHashTableIter iterator;
	void *entry = NULL;
	void *entered = NULL;
	g_hash_table_iter_init(&iterator, parts->by_entry);
	while (g_hash_table_iter_next(&iterator, &entry, &entered))
		if (part_amount(candidate, entered, !high) <= 0)
			explained += MIN(part_amount(candidate, entered, high),
					 amount_only_on(candidate, entry, !high));
	FOR_EACH_VALUE (const struct operation_part, part, parts->by_function)
		if (part->function && part->function->is_ignored)
			explained += MAX(part_amount(candidate, part, high) -
						 part_amount(candidate, part, !high),
					 0);
	double change = evidence->amount[high] - evidence->amount[!high];
	return explained > change / 4 &&
	       !is_large(candidate, change - explained, evidence->amount[BASE]);
}

bool is_artefact(const struct candidate *candidate, const struct evidence *evidence)
{
	if (candidate->subject->parts && is_not_its_own(candidate, evidence))
		return true;
	if (!measure_is_time(candidate->measure))
		return is_estimation(candidate, evidence) || is_sampling_bias(candidate, evidence);
	double rise = evidence->amount[NEW] - evidence->amount[BASE];
	return TRAP_AFTERMATH *
			       subject_rise(candidate->comparison, candidate->subject,
					    MEASURE_OVERHEAD) /
			       rise >=
		       1 ||
	       (candidate->measure == MEASURE_WALL && is_covered_wall_time(candidate, evidence));
}

/*
 * A leak is new only if more is held for it. That rules out one that has moved, and growth that the
 * base had too, but not for quite long enough to be called a leak.
 */
bool is_doubtful_leak(const struct comparison *comparison, const struct subject *subject)
{
	const struct subject *whole = subject_at(comparison, 0);
	double rise = subject_rise(comparison, subject, MEASURE_HELD);
	double doubt = MIN(doubt_in_whole(comparison, MEASURE_HELD),
			   subject_mean(comparison, subject, MEASURE_ESTIMATED, NEW));
	doubt += LEAK_ERRORS * sampling_error_of_rise(comparison, subject, MEASURE_HELD);
	bool may_have_moved = subject_rise(comparison, whole, MEASURE_LEAKS) < 0.5 &&
			      subject_rise(comparison, whole, MEASURE_HELD) < rise / 2;
	return may_have_moved || rise < LEAK_MB + doubt ||
	       rise < LEAK_SHARE * subject_mean(comparison, subject, MEASURE_HELD, BASE);
}
