#include "report/weights.h"

#include <math.h>

#define ONLY(metric) (UINT64_C(1) << (metric))
#define CPU (ONLY(PYTHON_SEC) | ONLY(NATIVE_SEC) | ONLY(KERNEL_SEC))
#define MEMORY                                                                                     \
	(ONLY(COPY_MB) | ONLY(MALLOC_MB) | ONLY(PYTHON_MALLOC_MB) | ONLY(ESTIMATED_MALLOC_MB) |    \
	 ONLY(HELD_MB) | ONLY(RESIDENT_MB))
#define COUNTS (ONLY(GC_COUNT) | ONLY(MALLOCS) | ONLY(GPU_MB_SEC))
/* A damaged profile's figures must still fit in 63 bits. */
#define MAX_INTEGER 9e18

static const struct weight weights[] = {
	{ "cpu", CPU },
	{ "wall", CPU | ONLY(WAIT_SEC) },
	{ "python", ONLY(PYTHON_SEC) },
	{ "native", ONLY(NATIVE_SEC) },
	{ "kernel", ONLY(KERNEL_SEC) },
	{ "wait", ONLY(WAIT_SEC) },
	{ "gil", ONLY(GIL_WAIT_SEC) },
	{ "gc", ONLY(GC_SEC) },
	{ "await", ONLY(AWAIT_SEC) },
	{ "allocated", ONLY(MALLOC_MB) },
	{ "held", ONLY(HELD_MB) },
	{ "resident", ONLY(RESIDENT_MB) },
	{ "copied", ONLY(COPY_MB) },
	{ "gpu", ONLY(GPU_SEC) },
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
	for (size_t i = 0; i < G_N_ELEMENTS(weights); i++)
		if (g_ascii_strcasecmp(name, weights[i].name) == 0)
			return weights[i];
	/* Peaks, and all that follow them, do not add up along a stack. */
	for (int metric = 0; metric < PEAK_MB; metric++)
		if (strcmp(name, metric_names[metric]) == 0)
			return (struct weight){ metric_names[metric], ONLY(metric) };
	return (struct weight){ 0 };
}

char *weight_names(void)
{
	GString *list = g_string_new(NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(weights); i++)
		g_string_append_printf(list, "%s%s", i ? ", " : "", weights[i].name);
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

enum unit weight_unit(struct weight weight)
{
	if (weight.metrics & MEMORY)
		return UNIT_MB;
	return weight.metrics & COUNTS ? UNIT_COUNT : UNIT_SECONDS;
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
