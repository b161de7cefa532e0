/* Reads the two sides, refuses what cannot be judged, and warns of what may mislead. */
#include <math.h>

#include "gate/steps.h"
#include "profile/merge.h"

/* Past this, losses alone could make half of the default threshold. */
#define MAX_LOST_SHARE 0.05
#define NOTABLE_LOST_SHARE 0.01
/* A run this much shorter than the base may have stopped early. */
#define SUSPECT_TIME_RATIO 0.1

static const char *const side_names[SIDES] = { "base", "new" };

bool side_measures(const struct side *side, enum measure measure, bool by_function)
{
	enum memory_source needed =
		measure == MEASURE_PEAK && !by_function ? MEMORY_RESIDENT : MEMORY_ALLOCATIONS;
	for (guint i = 0; i < side->runs->len && !measure_is_time(measure); i++) {
		const struct run *run = &g_array_index(side->runs, struct run, i);
		if (run->memory < needed ||
		    run->memory != g_array_index(side->runs, struct run, 0).memory)
			return false;
	}
	return true;
}

bool side_is_lower_bound(const struct side *side, enum measure measure)
{
	for (guint i = 0; i < side->runs->len; i++)
		if (g_array_index(side->runs, struct run, i).is_lower_bound[measure])
			return true;
	return false;
}

static void judge_run(struct verdict *verdict, const struct run *run, const char *name)
{
	if (run->status)
		verdict_refuse(verdict,
			       "%s ended with status %d; mend the program and record again", name,
			       run->status);
	else if (!run->samples || run->elapsed_sec <= 0 || run->totals.of[MEASURE_CPU] <= 0)
		verdict_refuse(verdict, "%s is empty: it has no samples; record a longer run",
			       name);
	else if (!run->functions->len)
		verdict_refuse(verdict,
			       "%s is empty: no code in scope ran; check the command and the scope",
			       name);
	else if (run->lost_share > MAX_LOST_SHARE)
		verdict_refuse(
			verdict,
			"%s lost %.0f%% of its events, and the limit is %.0f%%; record again on "
			"a quieter machine, or with a longer --cpu-sampling-rate",
			name, ceil(100 * run->lost_share), 100 * MAX_LOST_SHARE);
	else if (run->lost_share > NOTABLE_LOST_SHARE)
		verdict_warn(verdict, "%s lost %.0f%% of its events.", name, 100 * run->lost_share);
}

static void load_side(struct verdict *verdict, enum side_name name, struct paths paths)
{
	struct side *side = &verdict->sides[name];
	g_autoptr(GError) error = NULL;
	side->first = verdict->runs;
	side->sum = merge_paths(MERGE_RUNS, paths.names, paths.count, &error);
	side->runs = side->sum ? runs_of(side->sum, &error) : NULL;
	if (!side->runs) {
		verdict_refuse(verdict, "%s", error->message);
		return;
	}
	side->functions = function_table_create(side->sum);
	verdict->runs += side->runs->len;
	for (guint i = 0; i < side->runs->len; i++) {
		g_autofree char *run_name =
			side->runs->len == paths.count ? g_strdup(paths.names[i])
			: paths.count == 1 ? g_strdup_printf("run %u of %s", i + 1, paths.names[0])
					   : g_strdup_printf("%s run %u", side_names[name], i + 1);
		judge_run(verdict, &g_array_index(side->runs, struct run, i), run_name);
	}
	for (guint i = 0; i < side->sum->trust.notes->len; i++) {
		const char *note = side->sum->trust.notes->pdata[i];
		if (g_str_has_prefix(note, MERGE_DIFFERENCE_NOTE))
			verdict_warn(verdict, "The %s runs differ among themselves in %s",
				     side_names[name], note + strlen(MERGE_DIFFERENCE_NOTE));
	}
}

struct span_of_runs {
	double first_sec, last_sec, mean_sec;
};

static struct span_of_runs span_of(const struct side *side)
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

static void judge_timing(struct verdict *verdict)
{
	struct span_of_runs base = span_of(&verdict->sides[BASE]);
	struct span_of_runs new = span_of(&verdict->sides[NEW]);
	verdict->interleaved = base.first_sec <= new.last_sec &&new.first_sec <= base.last_sec;
	if (!verdict_knows_spread(verdict))
		verdict_warn(
			verdict,
			"With %s on a side, machine noise is unknown. About %g%% is assumed, so "
			"only large changes of time fail. Give at least %d runs a side.",
			MIN(side_runs(&verdict->sides[BASE]), side_runs(&verdict->sides[NEW])) == 1
				? "one run"
				: "two runs",
			100 * verdict->policy->noise, RUNS_FOR_SPREAD);
	else if (!verdict->interleaved)
		verdict_warn(verdict,
			     "The runs were not interleaved, so the machine's speed may have "
			     "changed between the sides. The noise test is stricter.");

	bool attached = verdict->sides[BASE].sum->attached || verdict->sides[NEW].sum->attached;
	enum basis basis = verdict->policy->basis;
	if (basis == BASIS_RATES || (basis == BASIS_AUTO && attached)) {
		verdict->rate_sec = base.mean_sec;
		verdict->is_compared[MEASURE_WALL] = false;
		verdict_warn(
			verdict,
			"The figures are rates, per %.3g s of capture, and mean something only "
			"under the same load. If each capture holds the same work, pass --compare "
			"amounts.",
			base.mean_sec);
	} else if (new.mean_sec < SUSPECT_TIME_RATIO * base.mean_sec) {
		verdict_warn(verdict,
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

static void judge_memory(struct verdict *verdict)
{
	const struct side *base = &verdict->sides[BASE];
	const struct side *new = &verdict->sides[NEW];
	enum memory_source source = verdict_run(verdict, 0)->memory;
	bool alike = true;
	for (unsigned i = 0; i < verdict->runs; i++)
		alike &= verdict_run(verdict, i)->memory == source;
	if (!alike)
		verdict_warn(verdict,
			     "Memory is not compared: the runs did not measure it alike. Some "
			     "were recorded with --cpu-only or without BPF.");
	else if (source == MEMORY_RESIDENT)
		verdict_warn(verdict, "Without BPF, memory is compared only as the whole run's "
				      "resident peak.");

	for (int measure = 0; measure < MEASURES; measure++) {
		bool measured = (alike || measure_is_time(measure)) &&
				side_measures(base, measure, false) &&
				side_measures(new, measure, false);
		/* More may be seen only because the probes were on for longer. */
		bool bounded =
			measured && measure != MEASURE_PEAK && side_is_lower_bound(base, measure);
		verdict->is_compared[measure] = measured && !bounded;
		if (bounded)
			verdict_warn(verdict,
				     "The %s bytes are not compared: the base has only a lower "
				     "bound, as "
				     "its probes were not always on. --exact keeps them on.",
				     measure_names[measure]);
		else if (!measured && names_measure(verdict->policy, measure))
			verdict_warn(verdict,
				     "The threshold for %s has no effect: it was not measured.",
				     measure_names[measure]);
	}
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

static void judge_environments(struct verdict *verdict)
{
	const struct profile *base = verdict->sides[BASE].sum;
	const struct profile *new = verdict->sides[NEW].sum;
	g_autoptr(GPtrArray) found = environment_differences(&base->environment, &new->environment);
	for (guint i = 0; i < found->len; i++)
		verdict_warn(verdict, "The environments differ in %s.", (char *)found->pdata[i]);
	if (base->trust.from_user_space != new->trust.from_user_space)
		verdict_warn(verdict,
			     "The environments differ: only one side was recorded with BPF.");
	if (base->trust.scope_widened != new->trust.scope_widened)
		verdict_warn(verdict, "Only one side's scope was widened to libraries.");
	g_autofree char *before = arguments_text(base);
	g_autofree char *after = arguments_text(new);
	verdict->same_command = strcmp(before, after) == 0;
	if (!verdict->same_command)
		verdict_warn(verdict, "The commands differ: \"%s\" and \"%s\".", before, after);
}

void sides_load(struct verdict *verdict, const struct paths paths[SIDES])
{
	for (int side = 0; side < SIDES; side++)
		if (paths[side].count)
			load_side(verdict, side, paths[side]);
	if (verdict->errors->len || !verdict_has_base(verdict))
		return;
	judge_environments(verdict);
	judge_memory(verdict);
	judge_timing(verdict);
}
