/* Holds the new side against absolute limits. */
#include "gate/statistics.h"
#include "gate/steps.h"

/* No leak is reported in a shorter run. */
#define LEAK_FROM_SEC 0.7

/* The median of the new runs. Only leaks are left out for being in ignored code. */
static double amount_of(const struct verdict *verdict, const struct subject *subject,
			enum measure measure)
{
	g_autoptr(GArray) amounts = g_array_new(FALSE, FALSE, sizeof(double));
	bool leaves_out = measure == MEASURE_LEAKS && !subject->code.function;
	for (unsigned run = verdict->sides[NEW].first; run < verdict->runs; run++) {
		double amount = subject->runs[run].of[measure];
		for (guint i = 1; leaves_out && i < verdict->subjects->len; i++) {
			const struct subject *other = verdict->subjects->pdata[i];
			amount -= other->is_ignored ? other->runs[run].of[measure] : 0;
		}
		g_array_append_val(amounts, amount);
	}
	return quantile(amounts, 0.5);
}

static bool is_lower_bound(const struct side *side, enum measure measure)
{
	return side_is_lower_bound(side, measure) ||
	       (measure == MEASURE_LEAKS &&
		side->sum->elapsed_sec < LEAK_FROM_SEC * side->runs->len);
}

/* Each function that matches has the whole budget. Unless some exceed it, the largest is listed. */
static void check_rule(struct verdict *verdict, const struct rule *rule)
{
	const struct side *side = &verdict->sides[NEW];
	enum measure measure = g_bit_nth_lsf(rule->measures, -1);
	struct check largest = { .rule = rule, .measure = measure, .standing = BUDGET_UNMEASURED };
	if (!side_measures(side, measure, rule->pattern != NULL)) {
		verdict_refuse(verdict,
			       "the budget \"%s\" cannot be checked: the profile did not measure "
			       "%s%s; record with "
			       "BPF and without --cpu-only, or remove the budget",
			       rule->text, measure_names[measure],
			       rule->pattern ? " by function" : "");
		g_array_append_val(verdict->checks, largest);
		return;
	}

	bool exceeded = false;
	for (guint i = 0; i < verdict->subjects->len; i++) {
		const struct subject *subject = verdict->subjects->pdata[i];
		if (rule->pattern ? !pattern_matches(rule->pattern, subject->code) : i > 0)
			continue;
		if (subject->is_ignored || !subject->is_on[NEW])
			continue;
		struct check check = { rule,
				       measure,
				       subject,
				       BUDGET_EXCEEDED,
				       amount_of(verdict, subject, measure),
				       NULL };
		if (rule->strict ? check.amount >= rule->value : check.amount > rule->value) {
			check.details = details_of(verdict, subject, measure, false, true);
			g_array_append_val(verdict->checks, check);
			exceeded = true;
		} else if (check.amount >= largest.amount) {
			largest = check;
		}
	}
	if (exceeded)
		return;
	largest.standing =
		!largest.subject || is_lower_bound(side, measure) ? BUDGET_UNPROVEN : BUDGET_MET;
	g_array_append_val(verdict->checks, largest);
	if (!largest.subject)
		verdict_warn(verdict, "The budget \"%s\" matches no function that was seen to run.",
			     rule->text);
	else if (largest.standing == BUDGET_UNPROVEN)
		verdict_warn(verdict, "The budget \"%s\" is not proven: %s.", rule->text,
			     measure == MEASURE_LEAKS ? "the runs are too short to show a leak"
						      : "the figure is a lower bound");
}

static int worst_first(const void *left, const void *right)
{
	return COMPARE(((const struct check *)left)->standing,
		       ((const struct check *)right)->standing);
}

void budgets_check(struct verdict *verdict)
{
	const GArray *rules = verdict->policy->rules;
	for (guint i = 0; i < rules->len; i++)
		if (g_array_index(rules, struct rule, i).kind == RULE_BUDGET)
			check_rule(verdict, &g_array_index(rules, struct rule, i));
	g_array_sort(verdict->checks, worst_first);
}
