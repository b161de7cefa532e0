#include "gate/budgets.h"

#include "gate/amounts.h"
#include "gate/sampling.h"
#include "gate/statistics.h"

/* No leak is reported in a shorter run. */
#define LEAK_FROM_SEC 0.7

/* Over the new runs: a share of 0.5 gives the median. Only leaks are left out for being in ignored
 * code. */
static double amount_of(const struct comparison *comparison, const struct subject *subject,
			enum measure measure, double share)
{
	g_autoptr(GArray) amounts = g_array_new(FALSE, FALSE, sizeof(double));
	bool leaves_out = measure == MEASURE_LEAKS && !subject->code.function;
	for (unsigned run = comparison->sides[NEW].first; run < comparison->runs; run++) {
		double amount = subject->runs[run].of[measure];
		for (guint i = 1; leaves_out && i < comparison->subjects->len; i++) {
			const struct subject *other = comparison->subjects->pdata[i];
			amount -= other->is_ignored ? other->runs[run].of[measure] : 0;
		}
		g_array_append_val(amounts, amount);
	}
	return quantile(amounts, share);
}

static bool is_over(const struct rule *rule, double amount)
{
	return rule->strict ? amount >= rule->value : amount > rule->value;
}

static const char *doubt_about_leaks(const struct comparison *comparison, const struct check *check)
{
	const struct run_set *side = &comparison->sides[NEW];
	if (is_over(check->rule, amount_of(comparison, check->subject, MEASURE_LEAKS, 1)))
		return "some of the runs exceed it, though most do not";
	if (side->sum->elapsed_sec < LEAK_FROM_SEC * side->runs->len)
		return "the runs are too short to show a leak";
	/* Runs that the first releases kept have no growth of their own. */
	if (side->sum->growth.mb_per_sec > 0 ||
	    subject_mean(comparison, subject_at(comparison, 0), MEASURE_GROWTH, NEW) > 0)
		return "memory grows steadily, though no line is clearly the cause; view the "
		       "profile for what is known";
	return NULL;
}

/* Why a budget that is not exceeded may not be met either; NULL if it is. */
static const char *doubt_about(const struct comparison *comparison, const struct check *check)
{
	if (check->measure == MEASURE_LEAKS)
		return doubt_about_leaks(comparison, check);
	if (run_set_is_lower_bound(&comparison->sides[NEW], check->measure))
		return "the figure is a lower bound";
	return check->is_too_close ? "the figure is within its sampling error of the limit" : NULL;
}

static struct check check_subject(const struct comparison *comparison, const struct rule *rule,
				  enum measure measure, const struct subject *subject)
{
	struct check check = { .rule = rule,
			       .measure = measure,
			       .subject = subject,
			       .amount = amount_of(comparison, subject, measure, 0.5) };
	/* One sample is proof of more than nothing. */
	double margin = rule->value > 0 ? sampling_margin(comparison, subject, measure) : 0;
	check.is_too_close =
		is_over(rule, check.amount + margin) && !is_over(rule, check.amount - margin);
	check.outcome = is_over(rule, check.amount - margin) ? BUDGET_EXCEEDED
			: doubt_about(comparison, &check)    ? BUDGET_UNPROVEN
							     : BUDGET_MET;
	return check;
}

static void refuse_unmeasured(const struct rule *rule, enum measure measure,
			      struct problems problems)
{
	const char *remedy = "launch the program without --cpu-only or --no-preload, or use BPF";
	if (measure == MEASURE_COPIED)
		remedy = "record with BPF and without --cpu-only";
	if (measure == MEASURE_RESIDENT)
		remedy = rule->pattern ? "give it for the whole run"
				       : "record again with this release and without --cpu-only";
	problems_refuse(problems,
			"the budget \"%s\" cannot be checked: the profile did not measure %s%s; "
			"%s, or remove the budget",
			rule->text, measure_names[measure], rule->pattern ? " by function" : "",
			remedy);
}

/* Each subject that matches has the whole budget. Unless some exceed it, the nearest is listed. */
static void check_rule(const struct comparison *comparison, const struct rule *rule, GArray *checks,
		       struct problems problems)
{
	enum measure measure = g_bit_nth_lsf(rule->measures, -1);
	struct check nearest = { .rule = rule, .measure = measure, .outcome = BUDGET_UNMEASURED };
	if (!run_set_measures(&comparison->sides[NEW], measure, rule->pattern != NULL)) {
		refuse_unmeasured(rule, measure, problems);
		g_array_append_val(checks, nearest);
		return;
	}

	bool exceeded = false;
	nearest.outcome = BUDGET_UNPROVEN;
	guint functions = comparison->subjects->len;
	guint operations = measure == MEASURE_LEAKS ? 0 : comparison->operations->len;
	for (guint i = 0; i < functions + operations; i++) {
		const struct subject *subject =
			i < functions ? comparison->subjects->pdata[i]
				      : comparison->operations->pdata[i - functions];
		if (rule->pattern ? !pattern_matches(rule->pattern, subject->code) : i > 0)
			continue;
		if (subject->is_ignored || !subject->is_on[NEW])
			continue;
		struct check check = check_subject(comparison, rule, measure, subject);
		if (check.outcome == BUDGET_EXCEEDED) {
			check.details = details_of(comparison, subject, measure, false, true);
			g_array_append_val(checks, check);
			exceeded = true;
		} else if (!nearest.subject || check.outcome < nearest.outcome ||
			   (check.outcome == nearest.outcome && check.amount >= nearest.amount)) {
			nearest = check;
		}
	}
	if (exceeded)
		return;
	g_array_append_val(checks, nearest);
	if (!nearest.subject)
		problems_warn(problems,
			      "The budget \"%s\" matches no function%s that was seen to run.",
			      rule->text, operations ? " or operation" : "");
	else if (nearest.outcome == BUDGET_UNPROVEN)
		problems_warn(problems, "The budget \"%s\" is not proven: %s.", rule->text,
			      doubt_about(comparison, &nearest));
}

static int worst_first(const void *left, const void *right)
{
	return COMPARE(((const struct check *)left)->outcome,
		       ((const struct check *)right)->outcome);
}

static void check_clear(void *check)
{
	g_clear_pointer(&((struct check *)check)->details, g_array_unref);
}

GArray *budgets_check(const struct comparison *comparison, struct problems problems)
{
	GArray *checks = g_array_new(FALSE, FALSE, sizeof(struct check));
	g_array_set_clear_func(checks, check_clear);
	const GArray *rules = comparison->policy->rules;
	for (guint i = 0; i < rules->len && comparison->subjects->len; i++)
		if (g_array_index(rules, struct rule, i).kind == RULE_BUDGET)
			check_rule(comparison, &g_array_index(rules, struct rule, i), checks,
				   problems);
	g_array_sort(checks, worst_first);
	return checks;
}
