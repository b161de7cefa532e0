#include "gate/comparison.h"

#include <math.h>

#include "gate/operations.h"
#include "gate/unlikeness.h"
#include "profile/merge/merge.h"

/* With fewer runs on a side, their spread says too little. */
#define RUNS_FOR_SPREAD 3
/* A run this much shorter than the base may have stopped early. */
#define SUSPECT_TIME_RATIO 0.1

const struct run *comparison_run(const struct comparison *comparison, unsigned index)
{
	const struct run_set *side = &comparison->sides[index >= comparison->sides[NEW].first];
	return &g_array_index(side->runs, struct run, index - side->first);
}

bool comparison_knows_spread(const struct comparison *comparison)
{
	return run_set_count(&comparison->sides[BASE]) >= RUNS_FOR_SPREAD &&
	       run_set_count(&comparison->sides[NEW]) >= RUNS_FOR_SPREAD;
}

struct span_of_runs {
	double first_sec, last_sec, mean_sec;
};

static struct span_of_runs span_of_runs(const struct run_set *side)
{
	struct span_of_runs span = { .first_sec = INFINITY };
	for (guint i = 0; i < side->runs->len; i++) {
		const struct run *run = &g_array_index(side->runs, struct run, i);
		span.first_sec = MIN(span.first_sec, run->start_epoch_sec);
		span.last_sec = MAX(span.last_sec, run->start_epoch_sec);
		span.mean_sec += run->elapsed_sec / side->runs->len;
	}
	return span;
}

static void check_timing(struct comparison *comparison, struct problems problems)
{
	struct span_of_runs base = span_of_runs(&comparison->sides[BASE]);
	struct span_of_runs new = span_of_runs(&comparison->sides[NEW]);
	comparison->interleaved = base.first_sec <= new.last_sec &&new.first_sec <= base.last_sec;
	if (!comparison_knows_spread(comparison))
		problems_warn(
			problems,
			"With %s on a side, machine noise is unknown. About %g%% is assumed, so "
			"only large changes of time fail. Give at least %d runs a side.",
			MIN(run_set_count(&comparison->sides[BASE]),
			    run_set_count(&comparison->sides[NEW])) == 1
				? "one run"
				: "two runs",
			100 * comparison->policy->run.noise, RUNS_FOR_SPREAD);
	else if (!comparison->interleaved)
		problems_warn(problems,
			      "The runs were not interleaved, so the machine's speed may have "
			      "changed between the sides. The noise test is stricter.");

	bool attached =
		comparison->sides[BASE].sum->attached || comparison->sides[NEW].sum->attached;
	enum basis basis = comparison->policy->run.basis;
	if (basis == BASIS_RATES || (basis == BASIS_AUTO && attached)) {
		comparison->rate_sec = base.mean_sec;
		/* Most of what is resident came before an attached capture. */
		comparison->is_compared[MEASURE_WALL] = comparison->is_compared[MEASURE_RESIDENT] =
			false;
		problems_warn(
			problems,
			"The figures are rates, per %.3g s of capture, and mean something only "
			"under the same load. If each capture holds the same work, pass --compare "
			"amounts.",
			base.mean_sec);
	} else if (new.mean_sec < SUSPECT_TIME_RATIO * base.mean_sec) {
		problems_warn(problems,
			      "The new runs are far shorter. Check that they do the same work.");
	}
}

static bool names_measure(const struct policy *policy, enum measure measure)
{
	for (guint i = 0; i < policy->rules->len; i++) {
		const struct rule *rule = &g_array_index(policy->rules, struct rule, i);
		if (rule->kind == RULE_THRESHOLD && rule->measures == 1U << measure &&
		    isfinite(rule->value))
			return true;
	}
	return false;
}

static void check_measures(struct comparison *comparison, struct problems problems)
{
	const struct run_set *base = &comparison->sides[BASE];
	struct unlikeness unlike = unlikeness_of(comparison->sides);
	for (int measure = 0; measure < MEASURES; measure++) {
		bool measured = run_set_measures(base, measure, false) &&
				run_set_measures(&comparison->sides[NEW], measure, false) &&
				!unlikeness_spoils(unlike, measure);
		/* More may be seen only because the probes were on for longer. */
		bool bounded = measured && measure != MEASURE_PEAK &&
			       run_set_is_lower_bound(base, measure);
		comparison->is_compared[measure] = measured && !bounded;
		if (bounded)
			problems_warn(
				problems,
				"The %s bytes are not compared: the base has only a lower bound%s.",
				measure_names[measure],
				measure == MEASURE_COPIED ||
						!run_is_sampled(comparison_run(comparison, 0))
					? ", as its probes were not always on. --exact keeps them "
					  "on"
					: "; its report says why");
		else if (!measured && names_measure(comparison->policy, measure))
			problems_warn(problems,
				      "The threshold for %s has no effect: it was not measured%s.",
				      measure_names[measure],
				      unlikeness_spoils(unlike, measure) ? " alike" : "");
	}
	comparison->time_doubt = unlike.library_time ? MOST_LIBRARY_TIME : 0;
	unlikeness_explain(unlike, comparison->is_compared, problems);
	if (!unlike.memory && comparison_run(comparison, 0)->memory == MEMORY_RESIDENT)
		problems_warn(problems, "With neither BPF nor the preloaded library, memory is "
					"compared only as the whole run's "
					"resident peak.");
}

/* Without directories, which differ from one checkout to another. */
static char *arguments_text(const struct profile *profile)
{
	GString *text = g_string_new(NULL);
	for (guint i = 1; i < profile->command->len; i++) {
		const char *word = profile->command->pdata[i];
		const char *slash = strrchr(word, '/');
		g_string_append_printf(text, "%s%s", i > 1 ? " " : "", slash ? slash + 1 : word);
	}
	return g_string_free(text, FALSE);
}

static void check_environments(struct comparison *comparison, struct problems problems)
{
	const struct profile *base = comparison->sides[BASE].sum;
	const struct profile *new = comparison->sides[NEW].sum;
	g_autoptr(GPtrArray) found = environment_differences(&base->environment, &new->environment);
	for (guint i = 0; i < found->len; i++)
		problems_warn(problems, "The environments differ in %s.", (char *)found->pdata[i]);
	if (base->trust.from_user_space != new->trust.from_user_space)
		problems_warn(problems,
			      "The environments differ: only one side was recorded with BPF.");
	if (base->trust.scope_widened != new->trust.scope_widened)
		problems_warn(problems, "Only one side's scope was widened to libraries.");
	g_autofree char *before = arguments_text(base);
	g_autofree char *after = arguments_text(new);
	comparison->same_command = strcmp(before, after) == 0;
	if (!comparison->same_command)
		problems_warn(problems, "The commands differ: \"%s\" and \"%s\".", before, after);
}

static void check_operations(struct comparison *comparison, struct problems problems)
{
	bool on_base = comparison->sides[BASE].sum->operations->len;
	bool on_new = comparison->sides[NEW].sum->operations->len;
	comparison->compares_operations = on_base && on_new;
	if (on_base != on_new)
		problems_warn(
			problems,
			"Only the %s runs have endpoints, tasks or tests, so those are not "
			"compared. If the others are from an older release, record them again.",
			on_base ? "base" : "new");
}

struct comparison *comparison_create(const struct policy *policy, const struct paths paths[SIDES],
				     struct problems problems)
{
	struct comparison *comparison = g_new0(struct comparison, 1);
	comparison->policy = policy;
	for (int side = 0; side < SIDES; side++) {
		if (paths[side].count)
			run_set_load(&comparison->sides[side], side, paths[side], comparison->runs,
				     problems);
		comparison->runs += run_set_count(&comparison->sides[side]);
	}
	if (problems.errors->len) {
		comparison->subjects = g_ptr_array_new();
		comparison->operations = g_ptr_array_new();
		return comparison;
	}
	if (comparison_has_base(comparison)) {
		check_environments(comparison, problems);
		check_measures(comparison, problems);
		check_timing(comparison, problems);
		check_operations(comparison, problems);
	}
	comparison->subjects = subjects_pair(comparison->sides, policy, problems);
	comparison->operations = operations_pair(comparison->sides, comparison->subjects, policy);
	return comparison;
}

void comparison_destroy(struct comparison *comparison)
{
	g_ptr_array_unref(comparison->subjects);
	g_ptr_array_unref(comparison->operations);
	for (int side = 0; side < SIDES; side++)
		run_set_clear(&comparison->sides[side]);
	g_free(comparison);
}
