#include "gate/excuses.h"

#include <math.h>

/* Probe coverages this far apart see different heaps, by up to this share of the peak. */
#define COVERAGE_GAP 0.5
#define COVERAGE_FACTOR 4
#define COVERAGE_DOUBT 0.25
#define LEAK_MB 0.25
#define LEAK_SHARE 0.1
/* Code that resumes after a trap runs slowly for a moment, by up to this share of the trap's time.
 */
#define TRAP_AFTERMATH 0.2

/* Whether a line is in a function on one side only. */
static bool is_only_on(const struct subject *subject, enum side_name side, const char *line)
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

static bool calls(const struct subject *caller, const struct subject *callee, enum side_name side)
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
bool is_moved_work(const struct trial *trial, double rise)
{
	const struct verdict *verdict = trial->verdict;
	const struct subject *subject = trial->subject;
	if (!subject->is_edited)
		return false;
	g_autofree double *series = g_new0(double, verdict->runs);
	double gained = 0;
	double saved = 0;
	bool has_giver = false;
	for (guint i = 1; i < verdict->subjects->len; i++) {
		const struct subject *other = subject_at(verdict, i);
		double change = subject_rise(verdict, other, trial->measure);
		if (other == subject ||
		    (!subject->is_on[BASE] && !other->is_on[BASE] && !other->is_ignored)) {
			gained += change;
		} else if (may_have_given(other, subject, change < 0)) {
			saved += MAX(-change, 0);
			has_giver = true;
		} else {
			continue;
		}
		series_add(verdict, series, other, trial->measure, 1);
	}
	if (!has_giver || gained <= 0)
		return false;
	/* What is left over is measured against the function, and not the whole group. */
	double own_rise = rise * (1 - saved / gained);
	double own_base = subject_mean(verdict, subject, trial->measure, NEW) - own_rise;
	struct evidence group = noise_weigh(trial->noise, subject, series);
	return !is_large(trial, own_rise, own_base) ||
	       MIN(group.p_value, group.relative_p_value) >= noise_limit(trial->noise);
}

static double mean_coverage(const struct side *side)
{
	double mean = 0;
	for (guint i = 0; i < side->runs->len; i++)
		mean += g_array_index(side->runs, struct run, i).allocation_coverage /
			side->runs->len;
	return mean;
}

/* How much of a change in the whole run's memory may be no change in the code that is gated. */
static double doubt_in_whole(const struct verdict *verdict, enum measure measure)
{
	const struct subject *whole = subject_at(verdict, 0);
	double base = mean_coverage(&verdict->sides[BASE]);
	double new = mean_coverage(&verdict->sides[NEW]);
	double doubt = 0;
	if (fabs(new - base) >= COVERAGE_GAP || MAX(base, new) > COVERAGE_FACTOR * MIN(base, new))
		doubt = MIN(
			subject_mean(verdict, whole, MEASURE_ESTIMATED, new < base ? NEW : BASE),
			COVERAGE_DOUBT * subject_mean(verdict, whole, MEASURE_PEAK, BASE));
	for (guint i = 1; i < verdict->subjects->len && measure == MEASURE_PEAK; i++)
		if (subject_at(verdict, i)->is_ignored)
			doubt +=
				MAX(subject_rise(verdict, subject_at(verdict, i), MEASURE_PEAK), 0);
	return doubt;
}

/*
 * Arenas and heap growth go to whichever function next needs room, and while the probes are off,
 * memory that is reused is not seen at all. Such a change counts only if the whole run shares it.
 */
static bool is_estimation(const struct trial *trial, const struct evidence *evidence)
{
	const struct verdict *verdict = trial->verdict;
	const struct subject *subject = trial->subject;
	double rise = evidence->amount[NEW] - evidence->amount[BASE];
	double before = evidence->amount[BASE];
	bool is_partial = side_is_lower_bound(&verdict->sides[BASE], MEASURE_ALLOCATED) ||
			  side_is_lower_bound(&verdict->sides[NEW], MEASURE_ALLOCATED);
	if (rise < 0 && side_is_lower_bound(&verdict->sides[NEW], trial->measure))
		return true;
	if (trial->measure == MEASURE_COPIED)
		return false;
	double doubt = doubt_in_whole(verdict, trial->measure);
	if (!subject->code.function)
		return !is_large(trial, fabs(rise) - doubt, before);

	double whole_rise = subject_rise(verdict, subject_at(verdict, 0), trial->measure);
	if ((rise < 0 ? -whole_rise : whole_rise) - doubt >= fabs(rise) / 2)
		return false;
	if (trial->measure != MEASURE_ALLOCATED && (is_partial || !subject->is_on[BASE]))
		return true;
	doubt = subject_mean(verdict, subject, MEASURE_ESTIMATED, rise < 0 ? BASE : NEW);
	return !is_large(trial, fabs(rise) - doubt, before);
}

/*
 * A function's wall time is listed for its waiting alone. And unless the sides took turns on the
 * machine, a wait that may have been for a CPU proves nothing.
 */
static bool is_covered_wall_time(const struct trial *trial, const struct evidence *evidence)
{
	const struct verdict *verdict = trial->verdict;
	double rise = evidence->amount[NEW] - evidence->amount[BASE];
	if (trial->subject->code.function &&
	    subject_rise(verdict, trial->subject, MEASURE_CPU) / rise > 0.5 &&
	    isfinite(policy_setting(verdict->policy, RULE_THRESHOLD, MEASURE_CPU,
				    trial->subject->code)))
		return true;
	if (verdict->interleaved && verdict_knows_spread(verdict))
		return false;
	double queued = subject_rise(verdict, trial->subject, MEASURE_QUEUED);
	return queued / rise > 0.5 ||
	       !is_large(trial, fabs(rise) - MAX(queued, 0), evidence->amount[BASE]);
}

bool is_artefact(const struct trial *trial, const struct evidence *evidence)
{
	if (!measure_is_time(trial->measure))
		return is_estimation(trial, evidence);
	double rise = evidence->amount[NEW] - evidence->amount[BASE];
	return TRAP_AFTERMATH * subject_rise(trial->verdict, trial->subject, MEASURE_OVERHEAD) /
			       rise >=
		       1 ||
	       (trial->measure == MEASURE_WALL && is_covered_wall_time(trial, evidence));
}

/*
 * A leak is new only if more is held for it. That rules out one that has moved, and growth that the
 * base had too, but not for quite long enough to be called a leak.
 */
bool is_doubtful_leak(const struct verdict *verdict, const struct subject *subject)
{
	const struct subject *whole = subject_at(verdict, 0);
	double rise = subject_rise(verdict, subject, MEASURE_HELD);
	double doubt = MIN(doubt_in_whole(verdict, MEASURE_HELD),
			   subject_mean(verdict, subject, MEASURE_ESTIMATED, NEW));
	bool may_have_moved = subject_rise(verdict, whole, MEASURE_LEAKS) < 0.5 &&
			      subject_rise(verdict, whole, MEASURE_HELD) < rise / 2;
	return may_have_moved || rise < LEAK_MB + doubt ||
	       rise < LEAK_SHARE * subject_mean(verdict, subject, MEASURE_HELD, BASE);
}
