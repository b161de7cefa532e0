#include "gate/unlikeness.h"

struct unlikeness unlikeness_of(const struct run_set sides[SIDES])
{
	const struct run *first = &g_array_index(sides[BASE].runs, struct run, 0);
	struct unlikeness unlike = { 0 };
	for (int side = 0; side < SIDES; side++) {
		for (guint i = 0; i < sides[side].runs->len; i++) {
			const struct run *run = &g_array_index(sides[side].runs, struct run, i);
			unlike.memory |= run->memory != first->memory;
			unlike.sampling |= run_is_sampled(run) != run_is_sampled(first);
			unlike.bpf |= run->from_user_space != first->from_user_space;
			unlike.library_time |=
				side == NEW && run_is_sampled(run) && !run_is_sampled(first);
		}
	}
	return unlike;
}

bool unlikeness_spoils(struct unlikeness unlike, enum measure measure)
{
	if (measure_is_time(measure))
		return false;
	/* BPF sees a brief peak that would fall between two readings of the kernel's count. */
	if (measure == MEASURE_RESIDENT || measure == MEASURE_COPIED)
		return unlike.bpf;
	return unlike.memory || unlike.sampling;
}

static char *memory_measures(const bool is_compared[MEASURES], bool wanted)
{
	GString *names = g_string_new(NULL);
	for (int measure = 0; measure < MEASURES; measure++)
		if (!measure_is_time(measure) && is_compared[measure] == wanted)
			g_string_append_printf(names, "%s%s", names->len ? ", " : "",
					       measure_names[measure]);
	return g_string_free(names, FALSE);
}

void unlikeness_explain(struct unlikeness unlike, const bool is_compared[MEASURES],
			struct problems problems)
{
	g_autofree char *compared = memory_measures(is_compared, true);
	g_autofree char *others = memory_measures(is_compared, false);
	g_autofree char *what = compared[0]
					? g_strdup_printf("Memory is compared only as %s", compared)
					: g_strdup("Memory is not compared");
	if (unlike.library_time)
		problems_warn(problems,
			      "Only the new side's times include the preloaded library's, so a "
			      "rise of up to %.0f%% does not fail. Record the base again.",
			      100 * MOST_LIBRARY_TIME);
	if (unlike.sampling)
		problems_warn(
			problems,
			"%s: only some runs sampled small blocks. The others are attached, from an "
			"older release, or made with --no-preload or --cpu-only. Record both sides "
			"alike.",
			what);
	else if (unlike.memory)
		problems_warn(problems,
			      "%s: the runs did not measure it alike. Some were recorded with "
			      "--cpu-only or without BPF.",
			      what);
	else if (unlike.bpf && compared[0])
		problems_warn(problems, "These are not compared, as only some runs had BPF: %s.",
			      others);
}
