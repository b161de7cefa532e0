/* Decides which changes are listed, and which of them fail. */
#include <math.h>

#include "gate/excuses.h"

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

static bool is_large_change(const struct trial *trial, const struct evidence *evidence)
{
	double before = evidence->amount[BASE] * evidence->drift;
	double rise = evidence->amount[NEW] - before;
	bool rose = evidence->amount[NEW] > evidence->amount[BASE];
	return is_large(trial, rose ? rise : -rise, before);
}

/*
 * The figure itself must have moved that way too, as the others may really have changed. That is
 * least likely when they are several, and this function is the one that was edited.
 */
static bool is_relative_change(const struct trial *trial, const struct evidence *evidence)
{
	double before = evidence->amount[BASE];
	double rise = evidence->amount[NEW] - before;
	double relative = (rise < 0 ? -1 : 1) * (evidence->relative_factor - 1) * before;
	double share_needed = evidence->references < 2 ? 1 : trial->subject->is_edited ? 0 : 0.5;
	return evidence->relative_p_value < noise_limit(trial->noise) &&
	       is_large(trial, relative, before) &&
	       fabs(rise) > share_needed * trial->threshold * before;
}

static bool is_plain_change(const struct trial *trial, const struct evidence *evidence)
{
	return evidence->p_value < noise_limit(trial->noise) && is_large_change(trial, evidence);
}

static bool is_real_change(const struct trial *trial, const struct evidence *evidence)
{
	return is_plain_change(trial, evidence) || is_relative_change(trial, evidence);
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
	if ((!is_real && !is_unsure) || is_artefact(trial, evidence))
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
	if (subject_mean(verdict, trial.subject, measure, BASE) +
		    subject_mean(verdict, trial.subject, measure, NEW) <=
	    trial.floor)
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

static void try_leaks(struct verdict *verdict, const struct subject *subject)
{
	double threshold =
		policy_setting(verdict->policy, RULE_THRESHOLD, MEASURE_LEAKS, subject->code);
	double before = share_that_leak(verdict, subject, BASE);
	double after = share_that_leak(verdict, subject, NEW);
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
	else if (is_doubtful_leak(verdict, subject))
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
	for (guint i = 0; i < verdict->changes->len; i++) {
		struct change *change = &g_array_index(verdict->changes, struct change, i);
		change->details = details_of(verdict, change->subject, change->measure, true,
					     change->amount[NEW] > change->amount[BASE]);
	}
}
