/* Decides which changes are listed, and which of them fail. */
#include <math.h>

#include "gate/noise.h"
#include "gate/steps.h"

/* What a measure with no threshold must change by to be listed. */
#define LISTED_SHARE 0.10
/*
 * The interpreter's own few megabytes dilute a program's growth, and arenas round it. A size
 * therefore reaches its threshold a tenth early, and at most this early.
 */
#define SIZE_ALLOWANCE 0.01
#define UNSURE_CHANCE 0.05
#define NOTABLE_DRIFT 1.05
/* Probe coverages this far apart see different heaps, by up to this share of the peak. */
#define COVERAGE_GAP 0.5
#define COVERAGE_DOUBT 0.25
#define LEAK_MB 0.25

/* One figure of one subject, on its way to an outcome. */
struct trial {
	struct verdict *verdict;
	const struct noise *noise;
	const struct subject *subject;
	enum measure measure;
	double threshold, floor;
};

static const struct subject *subject_at(const struct verdict *verdict, guint index)
{
	return verdict->subjects->pdata[index];
}

/* The whole run's figures leave out those of ignored functions. Peaks cannot be subtracted. */
static void add_subject(const struct trial *trial, double *series, enum measure measure)
{
	const struct verdict *verdict = trial->verdict;
	series_add(verdict, series, trial->subject, measure, 1);
	if (trial->subject->code.function || measure == MEASURE_PEAK)
		return;
	for (guint i = 1; i < verdict->subjects->len; i++)
		if (subject_at(verdict, i)->is_ignored)
			series_add(verdict, series, subject_at(verdict, i),
				   measure == MEASURE_INCLUSIVE ? MEASURE_CPU : measure, -1);
}

static bool is_large(const struct trial *trial, double rise, double from)
{
	return rise > 0 && rise >= trial->floor && rise >= trial->threshold * from;
}

static bool is_large_change(const struct trial *trial, const struct evidence *evidence)
{
	double before = evidence->amount[BASE] * evidence->drift;
	double rise = evidence->amount[NEW] - before;
	bool rose = evidence->amount[NEW] > evidence->amount[BASE];
	return is_large(trial, rose ? rise : -rise, before);
}

/* The figure itself must have moved too: by half as much, or with one reference, by as much. */
static bool is_relative_change(const struct trial *trial, const struct evidence *evidence)
{
	double before = evidence->amount[BASE];
	double rise = evidence->amount[NEW] - before;
	double relative = (rise < 0 ? -1 : 1) * (evidence->relative_factor - 1) * before;
	return evidence->relative_p_value < noise_limit(trial->noise) &&
	       is_large(trial, relative, before) && fabs(rise) >= trial->floor &&
	       fabs(rise) >= trial->threshold * before / (evidence->references > 1 ? 2 : 1);
}

static bool is_plain_change(const struct trial *trial, const struct evidence *evidence)
{
	return evidence->p_value < noise_limit(trial->noise) && is_large_change(trial, evidence);
}

static bool is_real_change(const struct trial *trial, const struct evidence *evidence)
{
	return is_plain_change(trial, evidence) || is_relative_change(trial, evidence);
}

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

/* Whether a rise is only work that came from other functions. New ones are weighed together. */
static bool is_moved_work(const struct trial *trial, double rise)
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
	double gap = mean_coverage(&verdict->sides[NEW]) - mean_coverage(&verdict->sides[BASE]);
	double doubt = 0;
	if (fabs(gap) >= COVERAGE_GAP)
		doubt = MIN(subject_mean(verdict, whole, MEASURE_ESTIMATED, gap < 0 ? NEW : BASE),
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

static bool is_listed(const struct verdict *verdict, const struct subject *subject,
		      enum measure measure)
{
	for (guint i = 0; i < verdict->changes->len; i++) {
		const struct change *change = &g_array_index(verdict->changes, struct change, i);
		if (change->subject == subject && change->measure == measure)
			return true;
	}
	return false;
}

/* Returns OUTCOMES for a figure that is not worth listing. */
static enum outcome outcome_of(const struct trial *trial, const struct evidence *evidence,
			       bool is_gated)
{
	const struct subject *subject = trial->subject;
	double rise = evidence->amount[NEW] - evidence->amount[BASE];
	bool is_real = is_real_change(trial, evidence);
	bool is_unsure = is_gated && rise > 0 && evidence->p_value < UNSURE_CHANCE &&
			 is_large_change(trial, evidence);
	if ((!is_real && !is_unsure) ||
	    (trial->measure == MEASURE_WALL && is_covered_wall_time(trial, evidence)) ||
	    (!measure_is_time(trial->measure) && is_estimation(trial, evidence)))
		return OUTCOMES;
	if (!is_real)
		return OUTCOME_UNSURE;
	if (!is_gated || !subject->is_on[NEW])
		return OUTCOME_CHANGED;
	if (rise < 0)
		return OUTCOME_IMPROVED;
	return is_moved_work(trial, rise) ? OUTCOME_CHANGED : OUTCOME_REGRESSED;
}

static void try_figure(struct trial trial)
{
	struct verdict *verdict = trial.verdict;
	enum measure measure = trial.measure;
	double threshold =
		policy_setting(verdict->policy, RULE_THRESHOLD, measure, trial.subject->code);
	bool is_gated = isfinite(threshold);
	/* A listed change of CPU time already shows its kinds. */
	if (!is_gated &&
	    (measure == MEASURE_INCLUSIVE || measure == MEASURE_HELD ||
	     (measure <= MEASURE_KERNEL && is_listed(verdict, trial.subject, MEASURE_CPU))))
		return;
	trial.threshold = is_gated ? threshold : LISTED_SHARE;
	if (!measure_is_time(measure))
		trial.threshold -= MIN(trial.threshold / 10, SIZE_ALLOWANCE);
	trial.floor = policy_setting(verdict->policy, RULE_FLOOR, measure, trial.subject->code);
	if (fabs(subject_rise(verdict, trial.subject, measure)) <= trial.floor / 2 &&
	    trial.subject->code.function)
		return;

	g_autofree double *series = g_new0(double, verdict->runs);
	add_subject(&trial, series, measure);
	struct evidence evidence = noise_weigh(trial.noise, trial.subject, series);
	struct change change = { .subject = trial.subject,
				 .measure = measure,
				 .outcome = outcome_of(&trial, &evidence, is_gated),
				 .amount = { evidence.amount[BASE], evidence.amount[NEW] },
				 .threshold = threshold,
				 .p_value = evidence.p_value };
	if (!is_plain_change(&trial, &evidence) && is_relative_change(&trial, &evidence)) {
		change.relative_share = evidence.relative_factor - 1;
		change.p_value = evidence.relative_p_value;
	}
	if (change.outcome != OUTCOMES)
		g_array_append_val(verdict->changes, change);
}

static void try_measure(struct verdict *verdict, enum measure measure)
{
	struct noise *noise = noise_create(verdict, measure);
	guint count =
		side_measures(&verdict->sides[NEW], measure, true) ? verdict->subjects->len : 1;
	for (guint i = 0; i < count; i++)
		if (!subject_at(verdict, i)->is_ignored)
			try_figure((struct trial){ .verdict = verdict,
						   .noise = noise,
						   .subject = subject_at(verdict, i),
						   .measure = measure });
	double drift = noise_drift(noise);
	if (measure == MEASURE_CPU && MAX(drift, 1 / drift) >= NOTABLE_DRIFT)
		verdict_warn(
			verdict,
			"Code that was not edited is %.0f%% %s throughout. That is put down to the "
			"machine, and not counted. To tell for certain, interleave the runs.",
			100 * fabs(drift - 1), drift > 1 ? "slower" : "faster");
	noise_destroy(noise);
}

static double share_that_leak(const struct verdict *verdict, const struct subject *subject,
			      enum side_name name)
{
	const struct side *side = &verdict->sides[name];
	unsigned count = 0;
	for (guint i = 0; i < side->runs->len; i++)
		count += subject->runs[side->first + i].of[MEASURE_LEAKS] > 0;
	return (double)count / side->runs->len;
}

/*
 * A leak is new if more is held for it as well. That rules out one that has moved, and growth that
 * the base had too, but not for quite long enough to be called a leak.
 */
static void try_leaks(struct verdict *verdict, const struct subject *subject)
{
	double threshold =
		policy_setting(verdict->policy, RULE_THRESHOLD, MEASURE_LEAKS, subject->code);
	double before = share_that_leak(verdict, subject, BASE);
	double after = share_that_leak(verdict, subject, NEW);
	double held_rise = subject_rise(verdict, subject, MEASURE_HELD);
	bool may_have_moved =
		subject_rise(verdict, subject_at(verdict, 0), MEASURE_LEAKS) < 0.5 &&
		subject_rise(verdict, subject_at(verdict, 0), MEASURE_HELD) < held_rise / 2;
	struct change change = { .subject = subject,
				 .measure = MEASURE_LEAKS,
				 .outcome =
					 isfinite(threshold) ? OUTCOME_REGRESSED : OUTCOME_CHANGED,
				 .amount = { subject_mean(verdict, subject, MEASURE_LEAKS, BASE),
					     subject_mean(verdict, subject, MEASURE_LEAKS, NEW) },
				 .threshold = threshold,
				 .p_value = NAN };
	if (before > 0.5 && after == 0)
		change.outcome = subject->is_on[NEW] ? OUTCOME_IMPROVED : OUTCOME_CHANGED;
	else if (before > 0 || after <= 0.5)
		return;
	else if (may_have_moved || held_rise < LEAK_MB ||
		 held_rise < LISTED_SHARE * subject_mean(verdict, subject, MEASURE_HELD, BASE))
		change.outcome = OUTCOME_UNSURE;
	g_array_append_val(verdict->changes, change);
}

/* Functions come before the whole run: they are what the reader has to mend. */
static int worst_first(const void *left, const void *right)
{
	const struct change *a = left;
	const struct change *b = right;
	if (a->outcome != b->outcome)
		return COMPARE(a->outcome, b->outcome);
	if (!a->subject->code.function != !b->subject->code.function)
		return a->subject->code.function ? -1 : 1;
	if (a->measure != b->measure)
		return COMPARE(a->measure, b->measure);
	return COMPARE(fabs(b->amount[NEW] - b->amount[BASE]),
		       fabs(a->amount[NEW] - a->amount[BASE]));
}

void changes_find(struct verdict *verdict)
{
	for (int measure = 0; measure < MEASURE_LEAKS; measure++)
		if (verdict->is_compared[measure])
			try_measure(verdict, measure);
	for (guint i = 1; i < verdict->subjects->len && verdict->is_compared[MEASURE_LEAKS]; i++)
		if (!subject_at(verdict, i)->is_ignored)
			try_leaks(verdict, subject_at(verdict, i));

	g_array_sort(verdict->changes, worst_first);
	bool has_failed = verdict_failures(verdict) > 0;
	for (guint i = verdict->changes->len; i-- > 0;) {
		struct change *change = &g_array_index(verdict->changes, struct change, i);
		if (has_failed && change->outcome == OUTCOME_UNSURE)
			g_array_remove_index(verdict->changes, i);
		else
			change->details =
				details_of(verdict, change->subject, change->measure, true,
					   change->amount[NEW] > change->amount[BASE]);
	}
}
