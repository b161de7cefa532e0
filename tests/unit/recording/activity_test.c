#include <criterion/criterion.h>

#include "recording/activity.h"

Test(activity, no_time_is_lost_or_moved_as_the_slices_widen)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(8);
	g_autofree struct activity *activity = activity_create();
	const int32_t stacks[] = { 0, 1 };
	const int64_t turn_ns = 40 * NS_PER_SEC;
	double expected[ACTIVITIES] = { 0 };
	int64_t time_ns = 0;
	while (time_ns < 2 * turn_ns) {
		int64_t length_ns = g_rand_int_range(random, 1, 50 * NS_PER_MS);
		int what = g_rand_int_range(random, 0, ACTIVITIES);
		activity_add(activity, what, time_ns >= turn_ns, time_ns, length_ns);
		expected[what] += (double)length_ns / NS_PER_SEC;
		time_ns += length_ns;
	}

	struct task task = { 0 };
	activity_summarize(activity, time_ns, stacks, &task);
	int64_t slice_ns = activity_slice_ns(time_ns);
	for (guint i = 0; i < task.slices->len; i++) {
		const struct time_slice *slice = &g_array_index(task.slices, struct time_slice, i);
		for (int what = 0; what < ACTIVITIES; what++)
			expected[what] -= slice->seconds[what];
		if (i != turn_ns / slice_ns)
			cr_expect_eq(slice->stack, i > turn_ns / slice_ns);
	}
	for (int what = 0; what < ACTIVITIES; what++)
		cr_expect_float_eq(expected[what], 0, 1e-3);
	g_array_unref(task.slices);
}
