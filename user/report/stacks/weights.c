#include "report/stacks/weights.h"

#include <math.h>

#define ONLY(metric) (UINT64_C(1) << (metric))
#define CPU (ONLY(PYTHON_SEC) | ONLY(NATIVE_SEC) | ONLY(KERNEL_SEC))
/* A damaged profile's figures must still fit in 63 bits. */
#define MAX_INTEGER 9e18

G_STATIC_ASSERT(METRICS <= 64);

/* The weights that are no single metric. */
static const struct weight sums[] = {
	{ "cpu", CPU },
	{ "wall", CPU | ONLY(WAIT_SEC) },
};

/* The spellings of pprof, of the text report's headings, and of totals in the style of fields. */
static const struct {
	const char *alias, *name;
} aliases[] = {
	{ "alloc", "allocated" }, { "alloc_space", "allocated" }, { "inuse_space", "held" },
	{ "copy", "copied" },     { "cpu_sec", "cpu" },           { "wall_sec", "wall" },
};

struct weight weight_named(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++)
		if (g_ascii_strcasecmp(name, aliases[i].alias) == 0)
			name = aliases[i].name;
	for (size_t i = 0; i < G_N_ELEMENTS(sums); i++)
		if (g_ascii_strcasecmp(name, sums[i].name) == 0)
			return sums[i];
	for (int metric = 0; metric < METRICS; metric++) {
		const struct metric_info *info = &metric_table[metric];
		if (info->weight && g_ascii_strcasecmp(name, info->weight) == 0)
			return (struct weight){ info->weight, ONLY(metric) };
		if (metric_adds_up(info) && strcmp(name, info->name) == 0)
			return (struct weight){ info->name, ONLY(metric) };
	}
	return (struct weight){ 0 };
}

char *weight_names(void)
{
	GString *list = g_string_new(NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(sums); i++)
		g_string_append_printf(list, "%s%s", i ? ", " : "", sums[i].name);
	for (int metric = 0; metric < METRICS; metric++)
		if (metric_table[metric].weight)
			g_string_append_printf(list, ", %s", metric_table[metric].weight);
	return g_string_free(list, FALSE);
}

struct weight weight_or_cpu(struct weight chosen)
{
	return chosen.metrics ? chosen : weight_named("cpu");
}

double weight_of(struct weight weight, const struct figures *figures)
{
	double sum = 0;
	for (int metric = 0; metric < METRICS; metric++)
		if (weight.metrics & ONLY(metric))
			sum += figures->of[metric];
	return sum;
}

enum metric weight_metric(struct weight weight)
{
	return (enum metric)__builtin_ctzll(weight.metrics);
}

enum metric_unit weight_unit(struct weight weight)
{
	return metric_table[weight_metric(weight)].unit;
}

int64_t weight_as_integer(struct weight weight, const struct figures *figures, double per_second)
{
	const double scales[] = {
		[UNIT_SECONDS] = per_second, [UNIT_MB] = BYTES_PER_MB, [UNIT_COUNT] = 1
	};
	return llround(fmin(weight_of(weight, figures) * scales[weight_unit(weight)], MAX_INTEGER));
}

const char *weight_caveat(struct weight weight, const struct profile *profile)
{
	const char *caveat = NULL;
	for (int metric = 0; metric < METRICS; metric++) {
		if (!(weight.metrics & ONLY(metric)))
			continue;
		if (profile->trust.is_lower_bound[metric])
			return "a lower bound";
		if (profile->trust.is_estimate[metric] && !(ONLY(metric) & CPU))
			caveat = "an estimate";
	}
	return caveat;
}

void weight_say_if_empty(struct weight weight, const struct profile *profile)
{
	/* Once is enough, however many files or intervals there are. */
	static bool said;
	if (said || !profile->stacks->len || weight_of(weight, &profile->totals) > 0)
		return;
	said = true;
	say("the stacks are empty under \"%s\"; choose another weight with --metric", weight.name);
}
