#include "recording/activity.h"

#include <math.h>

#define SLICES 200
#define FIRST_SLICE_NS (2 * NS_PER_MS)

struct slice {
	int64_t time_ns[ACTIVITIES];
	uint32_t leader; /* the index of a tally, plus one; 0 for none */
	int64_t lead_ns;
};

struct activity {
	int64_t slice_ns;
	struct slice slices[SLICES];
};

struct activity *activity_create(void)
{
	struct activity *activity = g_new0(struct activity, 1);
	activity->slice_ns = FIRST_SLICE_NS;
	return activity;
}

/* A majority vote: a stack that has over half of the slice is sure to win. */
static void vote(struct slice *slice, uint32_t candidate, int64_t weight_ns)
{
	slice->lead_ns += candidate == slice->leader ? weight_ns : -weight_ns;
	if (slice->lead_ns < 0) {
		slice->leader = candidate;
		slice->lead_ns = -slice->lead_ns;
	}
}

static void widen_to(struct activity *activity, int64_t slice_ns)
{
	for (; activity->slice_ns < slice_ns; activity->slice_ns *= 2) {
		for (int i = 0; i < SLICES; i += 2) {
			struct slice both = activity->slices[i];
			const struct slice *second = &activity->slices[i + 1];
			for (int what = 0; what < ACTIVITIES; what++)
				both.time_ns[what] += second->time_ns[what];
			vote(&both, second->leader, second->lead_ns);
			activity->slices[i / 2] = both;
		}
		memset(activity->slices + SLICES / 2, 0, sizeof(activity->slices) / 2);
	}
}

int64_t activity_slice_ns(int64_t elapsed_ns)
{
	int64_t slice_ns = FIRST_SLICE_NS;
	while (elapsed_ns > SLICES * slice_ns)
		slice_ns *= 2;
	return slice_ns;
}

void activity_add(struct activity *activity, enum thread_activity what, uint32_t tally,
		  int64_t from_ns, int64_t duration_ns)
{
	int64_t until_ns = from_ns + duration_ns;
	if (until_ns > SLICES * activity->slice_ns)
		widen_to(activity, activity_slice_ns(until_ns));
	for (int64_t index = from_ns / activity->slice_ns; from_ns < until_ns; index++) {
		int64_t part_ns = MIN(until_ns, (index + 1) * activity->slice_ns) - from_ns;
		activity->slices[index].time_ns[what] += part_ns;
		vote(&activity->slices[index], tally + 1, part_ns);
		from_ns += part_ns;
	}
}

void activity_summarize(const struct activity *activity, int64_t elapsed_ns, const int32_t *stacks,
			struct task *task)
{
	g_autofree struct activity *copy = g_memdup2(activity, sizeof(*activity));
	int64_t slice_ns = activity_slice_ns(elapsed_ns);
	widen_to(copy, slice_ns);
	/* The last wait may reach just past the end, and so have made the slices one step too wide.
	 */
	int64_t parts = copy->slice_ns / slice_ns;
	int64_t end = (elapsed_ns + slice_ns - 1) / slice_ns;
	int64_t first = 0;
	while (first < end && !copy->slices[first / parts].leader)
		first++;
	while (end > first && !copy->slices[(end - 1) / parts].leader)
		end--;
	if (first == end)
		return;

	task->first_slice = (uint32_t)first;
	task->slices = g_array_new(FALSE, FALSE, sizeof(struct time_slice));
	for (int64_t i = first; i < end; i++) {
		const struct slice *slice = &copy->slices[i / parts];
		struct time_slice shown = { .stack = slice->leader ? stacks[slice->leader - 1]
								   : -1 };
		for (int what = 0; what < ACTIVITIES; what++)
			shown.seconds[what] =
				(float)(round((double)slice->time_ns[what] / (double)parts / 1e3) /
					1e6);
		g_array_append_val(task->slices, shown);
	}
}
