#include "gate/changes.h"

#include <math.h>

#include "gate/amounts.h"
#include "gate/sampling.h"
#include "gate/suppressions.h"

/* What a measure with no threshold must change by to be listed. */
#define LISTED_SHARE 0.10
/*
 * The interpreter's own few megabytes dilute a program's growth, and arenas round it. A size
 * therefore reaches its threshold a tenth early, and at most this early.
 */
#define SIZE_ALLOWANCE 0.01
#define UNSURE_CHANCE 0.05
#define NOTABLE_DRIFT 1.05

/* The whole run's figures leave out those of ignored functions. Peaks cannot be subtracted. */
static void add_subject(const struct candidate *candidate, double *series, enum measure measure)
{
	const struct comparison *comparison = candidate->comparison;
	series_add(comparison, series, candidate->subject, measure, 1);
	if (candidate->subject->code.function || measure_is_peak(measure))
		return;
	for (guint i = 1; i < comparison->subjects->len; i++)
		if (subject_at(comparison, i)->is_ignored)
			series_add(comparison, series, subject_at(comparison, i),
				   measure == MEASURE_INCLUSIVE ? MEASURE_CPU : measure, -1);
}

static bool is_large_change(const struct candidate *candidate, const struct evidence *evidence)
{
	double before = evidence->amount[BASE] * evidence->drift;
	double rise = evidence->amount[NEW] - before;
	bool rose = evidence->amount[NEW] > evidence->amount[BASE];
	return is_large(candidate, rose ? rise : -rise, before);
}

/*
 * The figure itself must have moved that way too, as the others may really have changed. That is
 * least likely when they are several, and this function is the one that was edited.
 */
static bool is_relative_change(const struct candidate *candidate, const struct evidence *evidence)
{
	double before = evidence->amount[BASE];
	double rise = evidence->amount[NEW] - before;
	double relative = (rise < 0 ? -1 : 1) * (evidence->relative_factor - 1) * before;
	double share_needed = evidence->references < 2        ? 1
			      : candidate->subject->is_edited ? 0
							      : 0.5;
	return evidence->relative_p_value < noise_limit(candidate->noise) &&
	       is_large(candidate, relative, before) &&
	       fabs(rise) > share_needed * candidate->threshold * before;
}

static bool is_plain_change(const struct candidate *candidate, const struct evidence *evidence)
{
	return evidence->p_value < noise_limit(candidate->noise) &&
	       is_large_change(candidate, evidence);
}

static bool is_real_change(const struct candidate *candidate, const struct evidence *evidence)
{
	return is_plain_change(candidate, evidence) || is_relative_change(candidate, evidence);
}

static bool is_listed(const GArray *changes, const struct subject *subject, enum measure measure)
{
	for (guint i = 0; i < changes->len; i++) {
		const struct change *change = &g_array_index(changes, struct change, i);
		if (change->subject == subject && change->measure == measure)
			return true;
	}
	return false;
}

/* Returns OUTCOMES for a figure that is not worth listing. */
static enum outcome outcome_of(const struct candidate *candidate, const struct evidence *evidence,
			       bool is_gated)
{
	const struct subject *subject = candidate->subject;
	double rise = evidence->amount[NEW] - evidence->amount[BASE];
	bool is_real = is_real_change(candidate, evidence);
	bool is_unsure = is_gated && rise > 0 && evidence->p_value < UNSURE_CHANCE &&
			 is_large_change(candidate, evidence);
	if ((!is_real && !is_unsure) || is_artefact(candidate, evidence))
		return OUTCOMES;
	if (!is_real)
		return OUTCOME_UNSURE;
	/* A new test or endpoint is no fault. */
	if (!is_gated || !subject->is_on[NEW] || (subject->code.operation && !subject->is_on[BASE]))
		return OUTCOME_CHANGED;
	if (rise < 0)
		return OUTCOME_IMPROVED;
	if (measure_is_time(candidate->measure) &&
	    rise < candidate->comparison->time_doubt * evidence->amount[BASE])
		return OUTCOME_UNSURE;
	return is_moved_work(candidate, rise) ? OUTCOME_CHANGED : OUTCOME_REGRESSED;
}

static void try_figure(struct candidate candidate, GArray *changes)
{
	const struct comparison *comparison = candidate.comparison;
	enum measure measure = candidate.measure;
	double threshold = policy_setting(comparison->policy, RULE_THRESHOLD, measure,
					  candidate.subject->code);
	bool is_gated = isfinite(threshold);
	/* A listed change of CPU time already shows its kinds. */
	if (!is_gated &&
	    (measure == MEASURE_INCLUSIVE || measure == MEASURE_HELD ||
	     (measure <= MEASURE_KERNEL && is_listed(changes, candidate.subject, MEASURE_CPU))))
		return;
	candidate.threshold = is_gated ? threshold : LISTED_SHARE;
	if (!measure_is_time(measure))
		candidate.threshold -= MIN(candidate.threshold / 10, SIZE_ALLOWANCE);
	candidate.floor =
		policy_setting(comparison->policy, RULE_FLOOR, measure, candidate.subject->code);
	if (subject_mean(comparison, candidate.subject, measure, BASE) +
		    subject_mean(comparison, candidate.subject, measure, NEW) <=
	    candidate.floor)
		return;

	g_autofree double *series = g_new0(double, comparison->runs);
	add_subject(&candidate, series, measure);
	struct evidence evidence =
		noise_weigh(candidate.noise, candidate.subject, series,
			    sampling_error_of_rise(comparison, candidate.subject, measure));
	struct change change = { .subject = candidate.subject,
				 .measure = measure,
				 .outcome = outcome_of(&candidate, &evidence, is_gated),
				 .amount = { evidence.amount[BASE], evidence.amount[NEW] },
				 .threshold = threshold,
				 .p_value = evidence.p_value };
	if (!is_plain_change(&candidate, &evidence) && is_relative_change(&candidate, &evidence)) {
		change.relative_share = evidence.relative_factor - 1;
		change.p_value = evidence.relative_p_value;
	}
	if (change.outcome != OUTCOMES)
		g_array_append_val(changes, change);
}

static void try_measure(const struct comparison *comparison, enum measure measure, GArray *changes,
			struct problems problems)
{
	struct noise *noise = noise_create(comparison, comparison->subjects, measure);
	guint count = run_set_measures(&comparison->sides[NEW], measure, true)
			      ? comparison->subjects->len
			      : 1;
	for (guint i = 0; i < count; i++)
		if (!subject_at(comparison, i)->is_ignored)
			try_figure((struct candidate){ .comparison = comparison,
						       .noise = noise,
						       .subject = subject_at(comparison, i),
						       .measure = measure },
				   changes);
	double drift = noise_drift(noise);
	if (measure == MEASURE_CPU && MAX(drift, 1 / drift) >= NOTABLE_DRIFT)
		problems_warn(
			problems,
			"Code that was not edited is %.0f%% %s throughout. That is put down to the "
			"machine, and not counted. To tell for certain, interleave the runs.",
			100 * fabs(drift - 1), drift > 1 ? "slower" : "faster");
	noise_destroy(noise);
}

static void try_operations(const struct comparison *comparison, enum measure measure,
			   GArray *changes)
{
	if (!comparison->compares_operations ||
	    !run_set_measures(&comparison->sides[NEW], measure, true))
		return;
	struct noise *noise = noise_create(comparison, comparison->operations, measure);
	for (guint i = 0; i < comparison->operations->len; i++) {
		const struct subject *subject = comparison->operations->pdata[i];
		if (!subject->is_ignored)
			try_figure((struct candidate){ .comparison = comparison,
						       .noise = noise,
						       .subject = subject,
						       .measure = measure },
				   changes);
	}
	noise_destroy(noise);
}

static double share_with(const struct comparison *comparison, const struct subject *subject,
			 enum measure measure, enum side name)
{
	const struct run_set *side = &comparison->sides[name];
	unsigned count = 0;
	for (guint i = 0; i < side->runs->len; i++)
		count += subject->runs[side->first + i].of[measure] > 0;
	return (double)count / side->runs->len;
}

static void try_leaks(const struct comparison *comparison, const struct subject *subject,
		      GArray *changes)
{
	double threshold =
		policy_setting(comparison->policy, RULE_THRESHOLD, MEASURE_LEAKS, subject->code);
	double before = share_with(comparison, subject, MEASURE_LEAKS, BASE);
	double after = share_with(comparison, subject, MEASURE_LEAKS, NEW);
	struct change change = {
		.subject = subject,
		.measure = MEASURE_LEAKS,
		.outcome = isfinite(threshold) ? OUTCOME_REGRESSED : OUTCOME_CHANGED,
		.amount = { subject_mean(comparison, subject, MEASURE_LEAKS, BASE),
			    subject_mean(comparison, subject, MEASURE_LEAKS, NEW) },
		.threshold = threshold,
		.p_value = NAN
	};
	if (before > 0.5 && after == 0)
		change.outcome = subject->is_on[NEW] ? OUTCOME_IMPROVED : OUTCOME_CHANGED;
	else if (before > 0 || after <= 0.5)
		return;
	else if (is_doubtful_leak(comparison, subject))
		change.outcome = OUTCOME_UNSURE;
	g_array_append_val(changes, change);
}

/* It fails nothing by itself, as there is no function to name. But it must not pass unsaid. */
static void warn_of_growth(const struct comparison *comparison, struct problems problems)
{
	const struct subject *whole = subject_at(comparison, 0);
	if (share_with(comparison, whole, MEASURE_GROWTH, NEW) > 0.5 &&
	    subject_mean(comparison, whole, MEASURE_GROWTH, BASE) +
			    subject_mean(comparison, whole, MEASURE_LEAKS, BASE) <=
		    0)
		problems_warn(problems,
			      "Memory grows steadily in the new runs only, though no line is "
			      "clearly the cause. View a profile for candidates.");
}

/* Operations say what a user will feel, and functions what to mend. The whole run comes last. */
static int worst_first(const void *left, const void *right)
{
	const struct change *a = left;
	const struct change *b = right;
	if (a->outcome != b->outcome)
		return COMPARE(a->outcome, b->outcome);
	if (!a->subject->code.operation != !b->subject->code.operation)
		return a->subject->code.operation ? -1 : 1;
	if (!a->subject->code.function != !b->subject->code.function)
		return a->subject->code.function ? -1 : 1;
	if (a->measure != b->measure)
		return COMPARE(a->measure, b->measure);
	return COMPARE(fabs(b->amount[NEW] - b->amount[BASE]),
		       fabs(a->amount[NEW] - a->amount[BASE]));
}

static void change_clear(void *change)
{
	g_clear_pointer(&((struct change *)change)->details, g_array_unref);
}

GArray *changes_find(const struct comparison *comparison, struct problems problems)
{
	GArray *changes = g_array_new(FALSE, FALSE, sizeof(struct change));
	g_array_set_clear_func(changes, change_clear);
	for (int measure = 0; measure < MEASURE_LEAKS; measure++)
		if (comparison->is_compared[measure]) {
			try_measure(comparison, measure, changes, problems);
			try_operations(comparison, measure, changes);
		}
	for (guint i = 1; i < comparison->subjects->len && comparison->is_compared[MEASURE_LEAKS];
	     i++)
		if (!subject_at(comparison, i)->is_ignored)
			try_leaks(comparison, subject_at(comparison, i), changes);

	if (comparison->is_compared[MEASURE_LEAKS])
		warn_of_growth(comparison, problems);

	g_array_sort(changes, worst_first);
	for (guint i = 0; i < changes->len; i++) {
		struct change *change = &g_array_index(changes, struct change, i);
		change->details = details_of(comparison, change->subject, change->measure, true,
					     change->amount[NEW] > change->amount[BASE]);
	}
	return changes;
}
