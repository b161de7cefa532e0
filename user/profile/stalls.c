#include "profile/stalls.h"

const struct stall_cause_words stall_cause_words[STALL_CAUSES] = {
	[STALL_BLOCKED] = { "blocked", "blocked_sec" },
	[STALL_COMPUTED] = { "computed", "computed_sec" },
	[STALL_COLLECTED] = { "collected", "collected_sec" },
	[STALL_GIL] = { "gil", "gil_sec" },
};

static void stall_clear(void *data)
{
	struct stall *stall = data;
	g_free(stall->file);
	g_free(stall->function);
	g_clear_pointer(&stall->frames, g_array_unref);
}

GArray *stalls_create(void)
{
	GArray *stalls = g_array_new(FALSE, TRUE, sizeof(struct stall));
	g_array_set_clear_func(stalls, stall_clear);
	return stalls;
}

static int most_time_first(const void *left, const void *right)
{
	const struct stall *a = left;
	const struct stall *b = right;
	int order = COMPARE(b->sums.total_sec, a->sums.total_sec);
	order = order ? order : strcmp(a->file, b->file);
	return order ? order : COMPARE(a->line, b->line);
}

void stalls_sort(GArray *stalls)
{
	g_array_sort(stalls, most_time_first);
}

void stall_sums_add(struct stall_sums *sum, const struct stall_sums *more)
{
	sum->count += more->count;
	sum->total_sec += more->total_sec;
	sum->longest_sec = MAX(sum->longest_sec, more->longest_sec);
	for (int cause = 0; cause < STALL_CAUSES; cause++)
		sum->seconds[cause] += more->seconds[cause];
}

enum stall_cause stall_main_cause(const struct stall_sums *sums)
{
	enum stall_cause largest = 0;
	for (int cause = 1; cause < STALL_CAUSES; cause++)
		if (sums->seconds[cause] > sums->seconds[largest])
			largest = cause;
	return largest;
}
