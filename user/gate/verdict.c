#include "gate/verdict.h"

struct verdict *verdict_create(const struct policy *policy, const struct paths paths[SIDES])
{
	struct problems problems = { .errors = g_ptr_array_new_with_free_func(g_free),
				     .warnings = g_ptr_array_new_with_free_func(g_free) };
	struct verdict *verdict = g_new(struct verdict, 1);
	verdict->comparison = comparison_create(policy, paths, problems);
	verdict->subjects = verdict->comparison->subjects;
	verdict->changes = changes_find(verdict->comparison, problems);
	verdict->checks = budgets_check(verdict->comparison, problems);
	verdict->errors = problems.errors;
	verdict->warnings = problems.warnings;
	return verdict;
}

void verdict_destroy(struct verdict *verdict)
{
	comparison_destroy(verdict->comparison);
	g_array_unref(verdict->changes);
	g_array_unref(verdict->checks);
	g_ptr_array_unref(verdict->errors);
	g_ptr_array_unref(verdict->warnings);
	g_free(verdict);
}

unsigned verdict_failures(const struct verdict *verdict)
{
	unsigned count = 0;
	for (guint i = 0; i < verdict->changes->len; i++)
		count += g_array_index(verdict->changes, struct change, i).outcome ==
			 OUTCOME_REGRESSED;
	for (guint i = 0; i < verdict->checks->len; i++)
		count += g_array_index(verdict->checks, struct check, i).outcome == BUDGET_EXCEEDED;
	return count;
}

enum result verdict_result(const struct verdict *verdict)
{
	if (verdict->errors->len)
		return RESULT_CANNOT_COMPARE;
	return verdict_failures(verdict) ? RESULT_REGRESSION : RESULT_PASS;
}

int verdict_exit_status(const struct verdict *verdict)
{
	enum result result = verdict_result(verdict);
	return (int)(result == RESULT_REGRESSION && verdict->comparison->policy->run.report_only
			     ? RESULT_PASS
			     : result);
}
