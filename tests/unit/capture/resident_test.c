#include "replay.h"

#define MAPS (UINT64_C(1) << 40)

TestSuite(resident, .init = replay_start, .fini = replay_stop);

static void poll_at(int64_t own_mb, int64_t proportional_mb)
{
	replay.resident_bytes = own_mb << 20;
	replay.proportional_bytes = proportional_mb << 20;
	replay_wait(NS_PER_SEC);
}

static void start_at(int64_t own_mb, int64_t proportional_mb)
{
	poll_at(own_mb, proportional_mb);
	replay_rotate();
}

static void expect_mb(const struct profile *profile, double start, double peak, double end)
{
	const struct resident *got = &profile->resident;
	cr_expect(got->start_mb == start && got->peak_mb == peak && got->end_mb == end,
		  "it has %g, %g and %g", got->start_mb, got->peak_mb, got->end_mb);
}

Test(resident, events_show_a_peak_between_polls)
{
	start_at(400, 0);
	replay.resident_bytes = 900 * MB;
	replay_memory(EVENT_TOUCH, MAPS, 0, AT(2));
	poll_at(410, 0);
	expect_mb(replay_rotate(), 400, 900, 410);
	poll_at(420, 0);
	expect_mb(replay_finish(), 410, 420, 420);
}

Test(resident, an_event_from_before_the_last_poll_is_passed_over)
{
	start_at(100, 0);
	replay_send((struct event){ .kind = EVENT_UNMAP,
				    .time_ns = replay.now_ns - 1,
				    .memory.anonymous_bytes = 5 * MB },
		    NULL);
	expect_mb(replay_finish(), 100, 100, 100);
}

Test(resident, a_page_counts_once_until_a_fork_copies_it)
{
	start_at(200, 200);
	struct process *child = replay_fork();
	replay_wait(10 * NS_PER_MS);
	poll_at(200, 100);
	expect_mb(replay_snapshot(), 200, 200, 200);
	poll_at(200, 150);
	replay.process = child;
	replay_exit();
	poll_at(200, 200);
	expect_mb(replay_finish(), 200, 300, 200);
}

Test(resident, a_fork_that_was_waited_for_is_not_there_at_the_end)
{
	start_at(200, 200);
	struct process *parent = replay.process;
	replay.process = replay_fork();
	poll_at(200, 150);
	replay_exit();
	replay.process = parent;
	replay_exit();
	expect_mb(replay_finish(), 200, 300, 200);
}

Test(resident, an_interval_starts_with_shared_pages_counted_once)
{
	replay_fork();
	start_at(200, 100);
	expect_mb(replay_finish(), 200, 200, 200);
}

Test(resident, large_processes_are_not_searched_and_that_is_said)
{
	replay_fork();
	poll_at(2000, 1000);
	cr_expect(has_note(replay_finish(), "too large to search"));
}

Test(resident, what_goes_as_the_interpreter_shuts_down_was_there_at_the_end)
{
	const struct py_layout *py = &replay.process->runtime.layout;
	start_at(100, 0);
	replay_write(py->runtime + py->runtime_finalizing, 1);
	poll_at(3, 0);
	expect_mb(replay_finish(), 100, 100, 100);
}
