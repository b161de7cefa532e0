#include "gate/steps.h"

static void add_sentence(GPtrArray *sentences, const char *format, va_list arguments)
{
	g_autofree char *raw = g_strdup_vprintf(format, arguments);
	char *text = printable(raw);
	if (g_ptr_array_find_with_equal_func(sentences, text, g_str_equal, NULL))
		g_free(text);
	else
		g_ptr_array_add(sentences, text);
}

void verdict_warn(struct verdict *verdict, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	add_sentence(verdict->warnings, format, arguments);
	va_end(arguments);
}

void verdict_refuse(struct verdict *verdict, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	add_sentence(verdict->errors, format, arguments);
	va_end(arguments);
}

const struct run *verdict_run(const struct verdict *verdict, unsigned index)
{
	const struct side *side = &verdict->sides[index >= verdict->sides[NEW].first];
	return &g_array_index(side->runs, struct run, index - side->first);
}

bool verdict_knows_spread(const struct verdict *verdict)
{
	return side_runs(&verdict->sides[BASE]) >= RUNS_FOR_SPREAD &&
	       side_runs(&verdict->sides[NEW]) >= RUNS_FOR_SPREAD;
}

static void change_clear(void *change)
{
	g_clear_pointer(&((struct change *)change)->details, g_array_unref);
}

static void check_clear(void *check)
{
	g_clear_pointer(&((struct check *)check)->details, g_array_unref);
}

struct verdict *verdict_create(const struct policy *policy, const struct paths paths[SIDES])
{
	struct verdict *verdict = g_new(struct verdict, 1);
	*verdict = (struct verdict){
		.policy = policy,
		.subjects = g_ptr_array_new_with_free_func(subject_destroy),
		.changes = g_array_new(FALSE, FALSE, sizeof(struct change)),
		.checks = g_array_new(FALSE, FALSE, sizeof(struct check)),
		.errors = g_ptr_array_new_with_free_func(g_free),
		.warnings = g_ptr_array_new_with_free_func(g_free),
	};
	g_array_set_clear_func(verdict->changes, change_clear);
	g_array_set_clear_func(verdict->checks, check_clear);
	sides_load(verdict, paths);
	if (verdict->errors->len)
		return verdict;
	subjects_pair(verdict);
	if (verdict_has_base(verdict))
		changes_find(verdict);
	budgets_check(verdict);
	return verdict;
}

void verdict_destroy(struct verdict *verdict)
{
	for (int side = 0; side < SIDES; side++) {
		function_table_destroy(verdict->sides[side].functions);
		profile_destroy(verdict->sides[side].sum);
		g_clear_pointer(&verdict->sides[side].runs, g_array_unref);
	}
	g_ptr_array_unref(verdict->subjects);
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
		count +=
			g_array_index(verdict->checks, struct check, i).standing == BUDGET_EXCEEDED;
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
	return (int)(result == RESULT_REGRESSION && verdict->policy->report_only ? RESULT_PASS
										 : result);
}
