/* What the rules mean. policy_text.c reads them. */
#include "gate/policy.h"

#include <math.h>

#define DEFAULT_THRESHOLD 0.10
#define DEFAULT_FLOOR_SEC 0.01
#define DEFAULT_FLOOR_MB 2
#define DEFAULT_NOISE 0.12

/* Time that moves from Python to C is no regression, and the rest repeat other measures. */
#define UNGATED_MEASURES                                                                           \
	(1U << MEASURE_PYTHON | 1U << MEASURE_NATIVE | 1U << MEASURE_KERNEL |                      \
	 1U << MEASURE_INCLUSIVE | 1U << MEASURE_HELD)

static void rule_clear(void *rule)
{
	g_free(((struct rule *)rule)->pattern);
	g_free(((struct rule *)rule)->text);
}

struct policy *policy_create(void)
{
	struct policy *policy = g_new(struct policy, 1);
	*policy = (struct policy){ .rules = g_array_new(FALSE, FALSE, sizeof(struct rule)),
				   .ignored = g_ptr_array_new_with_free_func(g_free),
				   .run.noise = DEFAULT_NOISE };
	g_array_set_clear_func(policy->rules, rule_clear);
	return policy;
}

void policy_destroy(struct policy *policy)
{
	if (!policy)
		return;
	g_array_unref(policy->rules);
	g_ptr_array_unref(policy->ignored);
	g_free(policy);
}

void policy_add_rule(struct policy *policy, struct rule rule)
{
	g_array_append_val(policy->rules, rule);
}

void policy_add_ignored(struct policy *policy, char *pattern)
{
	g_ptr_array_add(policy->ignored, pattern);
}

void policy_set_run_settings(struct policy *policy, struct run_settings settings)
{
	policy->run = settings;
}

/* Whether the pattern matches the text, or what follows any separator in it. */
static bool matches_tail(const char *pattern, const char *text, char separator)
{
	for (const char *at = text; at; at = strchr(at, separator)) {
		if (g_pattern_match_simple(pattern, at))
			return true;
		if (*at == separator && g_pattern_match_simple(pattern, ++at))
			return true;
	}
	return false;
}

static bool matches_path(const char *pattern, const char *path)
{
	g_autofree char *own = g_strdelimit(g_strdup(pattern), "\\", '/');
	const char *relative = g_str_has_prefix(own, "./") ? own + 2 : own;
	g_autofree char *contents = g_build_filename(relative, "*", NULL);
	if (own[0] != '/')
		return matches_tail(relative, path, '/') || matches_tail(contents, path, '/');
	g_autofree char *whole = g_canonicalize_filename(path, NULL);
	return g_pattern_match_simple(own, whole) || g_pattern_match_simple(contents, whole);
}

/* A pattern that could be meant for functions alone, such as "*", leaves operations out. */
static bool matches_operation(const char *pattern, struct code_name code)
{
	size_t length = strlen(code.operation);
	if (strncmp(pattern, code.operation, length) == 0 && pattern[length] == ' ')
		pattern += length + strspn(pattern + length, " ");
	else if (!strstr(pattern, "::") && !strstr(pattern, " /"))
		return false;
	if (strcmp(code.operation, operation_kind_names[OPERATION_HTTP]) == 0)
		return matches_tail(pattern, code.function, ' ');
	return matches_tail(pattern, code.function, '/') ||
	       matches_tail(pattern, code.function, ':') ||
	       matches_tail(pattern, code.function, '.');
}

bool pattern_matches(const char *pattern, struct code_name code)
{
	if (!code.function)
		return false;
	if (code.operation)
		return matches_operation(pattern, code);
	const char *colon = strrchr(pattern, ':');
	if (colon) {
		g_autofree char *file = g_strndup(pattern, strcspn(pattern, ":"));
		return matches_path(g_strstrip(file), code.path) &&
		       matches_tail(colon + 1 + strspn(colon + 1, " "), code.function, '.');
	}
	if (strpbrk(pattern, "/\\") || g_str_has_suffix(pattern, ".py"))
		return matches_path(pattern, code.path);

	/* A name may begin with its module, but no wildcard reaches into the directories. */
	size_t length = strlen(code.path) - (g_str_has_suffix(code.path, ".py") ? 3 : 0);
	g_autofree char *module = g_strdelimit(g_strndup(code.path, length), "/", '.');
	for (const char *dot = pattern; (dot = strchr(dot, '.')); dot++) {
		g_autofree char *prefix = g_strndup(pattern, (size_t)(dot - pattern));
		if (!strchr(prefix, '*') && matches_tail(prefix, module, '.') &&
		    g_pattern_match_simple(dot + 1, code.function))
			return true;
	}
	return matches_tail(pattern, code.function, '.');
}

bool policy_ignores(const struct policy *policy, struct code_name code)
{
	for (guint i = 0; i < policy->ignored->len; i++)
		if (pattern_matches(policy->ignored->pdata[i], code))
			return true;
	return false;
}

static double default_setting(enum rule_kind kind, enum measure measure)
{
	if (kind == RULE_FLOOR)
		return measure_is_time(measure) ? DEFAULT_FLOOR_SEC : DEFAULT_FLOOR_MB;
	return UNGATED_MEASURES >> measure & 1 ? INFINITY : DEFAULT_THRESHOLD;
}

double policy_setting(const struct policy *policy, enum rule_kind kind, enum measure measure,
		      struct code_name code)
{
	double value = default_setting(kind, measure);
	int best_rank = 0;
	for (guint i = 0; i < policy->rules->len; i++) {
		const struct rule *rule = &g_array_index(policy->rules, struct rule, i);
		bool names_it = rule->measures == 1U << measure;
		int rank = 2 * (rule->pattern != NULL) + names_it;
		if (rule->kind != kind || !(rule->measures >> measure & 1) || rank < best_rank ||
		    (!names_it && isinf(default_setting(kind, measure))) ||
		    (rule->pattern && !pattern_matches(rule->pattern, code)))
			continue;
		value = rule->value;
		best_rank = rank;
	}
	return value;
}

bool policy_has_budgets(const struct policy *policy)
{
	for (guint i = 0; i < policy->rules->len; i++)
		if (g_array_index(policy->rules, struct rule, i).kind == RULE_BUDGET)
			return true;
	return false;
}
