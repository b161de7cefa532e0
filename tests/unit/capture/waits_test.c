#include "replay.h"

TestSuite(waits, .init = replay_start, .fini = replay_stop);

/* `waited_ms` is the total of the slot's previous stack. Returns when the slot was opened. */
static int64_t block(unsigned slot, int64_t waited_ms, uint16_t flags, const int *stack)
{
	replay_send((struct event){ .kind = EVENT_BLOCKED,
				    .flags = flags,
				    .wait = { .slot = slot,
					      .wait_ns = waited_ms * NS_PER_MS,
					      .idle_ns = waited_ms * NS_PER_MS } },
		    stack);
	return replay.now_ns;
}

static void report(enum event_kind kind, unsigned slot, int64_t time_ns, int64_t waited_ms)
{
	replay_send((struct event){ .kind = kind,
				    .time_ns = time_ns,
				    .wait = { .slot = slot,
					      .wait_ns = waited_ms * NS_PER_MS,
					      .idle_ns = waited_ms * NS_PER_MS } },
		    NULL);
}

Test(waits, a_total_goes_to_the_stack_that_had_the_slot)
{
	block(0, 0, 0, AT(2));
	block(1, 0, FLAG_WAITS_FOR_GIL, AT(3));
	replay_wait(NS_PER_SEC);
	block(0, 300, 0, AT(4));
	report(EVENT_WAIT_TOTAL, 0, 0, 50);
	report(EVENT_WAIT_TOTAL, 1, 0, 200);

	const struct profile *profile = replay_finish();
	expect_figure(profile, 2, WAIT_SEC, 0.3);
	expect_figure(profile, 2, GIL_WAIT_SEC, 0);
	expect_figure(profile, 3, GIL_WAIT_SEC, 0.2);
	expect_figure(profile, 4, WAIT_SEC, 0.05);
}

Test(waits, a_look_at_a_wait_in_progress_counts_nothing_twice)
{
	int64_t opened_ns = block(0, 0, 0, AT(2));
	replay_wait(NS_PER_SEC);
	report(EVENT_WAIT_SO_FAR, 0, opened_ns, 400);
	report(EVENT_WAIT_SO_FAR, 0, opened_ns, 700);
	const struct profile *early = replay_snapshot();
	report(EVENT_WAIT_TOTAL, 0, 0, 900);
	const struct profile *late = replay_finish();
	expect_figure(early, 2, WAIT_SEC, 0.7);
	expect_figure(late, 2, WAIT_SEC, 0.9);
}

Test(waits, a_look_that_comes_after_the_slot_was_given_out_again_is_ignored)
{
	int64_t opened_ns = block(0, 0, 0, AT(2));
	replay_wait(NS_PER_SEC);
	block(0, 500, 0, AT(3));
	report(EVENT_WAIT_SO_FAR, 0, opened_ns, 499);
	const struct profile *profile = replay_finish();
	expect_figure(profile, 2, WAIT_SEC, 0.5);
	expect_figure(profile, 3, WAIT_SEC, 0);
}

Test(waits, one_that_spans_intervals_is_shared_among_them)
{
	int64_t opened_ns = block(0, 0, 0, AT(-7, 2));
	for (int64_t second = 1; second <= 3; second++) {
		replay_wait(NS_PER_SEC);
		report(EVENT_WAIT_SO_FAR, 0, opened_ns, second * 1000);
		const struct profile *interval = replay_rotate();
		expect_figure(interval, 2, WAIT_SEC, 1);
	}
}

Test(waits, a_busy_host_is_noted_only_in_its_interval)
{
	block(0, 0, FLAG_PREEMPTED, AT(2));
	replay_wait(NS_PER_SEC);
	report(EVENT_WAIT_TOTAL, 0, 0, 500);
	cr_expect(has_note(replay_rotate(), "host was busy"));
	replay_wait(NS_PER_SEC);
	cr_expect_not(has_note(replay_finish(), "host was busy"));
}
