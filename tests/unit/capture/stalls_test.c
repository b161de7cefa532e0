#include "profile/merge/merge.h"
#include "replay.h"

#define OTHER_THREAD (MAIN_THREAD + 1)
#define IN_CALLBACK(...) AT(__VA_ARGS__, run_handle, run_once, 99)

static int run_handle, run_once;

static void start(void)
{
	replay_start();
	run_handle = replay_function("/lib/python3.11/asyncio/events.py", "Handle._run");
	run_once = replay_function("/lib/python3.11/asyncio/base_events.py", "Loop._run_once");
}

TestSuite(stalls, .init = start, .fini = replay_stop);

static void compute(int ms, uint16_t version, const int *stack)
{
	struct event tick = python_tick();
	tick.context_version = version;
	replay_ticks(ms, tick, stack);
}

/* Its total is not sent. Returns when it began. */
static int64_t block(int64_t ms, unsigned slot, uint16_t version, uint16_t flags, const int *stack)
{
	int64_t began_ns = replay.now_ns;
	replay_send((struct event){ .kind = EVENT_BLOCKED,
				    .flags = flags,
				    .context_version = version,
				    .wait.slot = slot },
		    stack);
	replay_wait(ms * NS_PER_MS);
	return began_ns;
}

static void report(enum event_kind kind, unsigned slot, int64_t time_ns, int64_t ms)
{
	replay_send((struct event){ .kind = kind,
				    .time_ns = time_ns,
				    .wait = { .slot = slot, .wait_ns = ms * NS_PER_MS } },
		    NULL);
}

static void expect_only(const struct profile *profile, uint32_t line, uint64_t count,
			double total_sec, enum stall_cause cause)
{
	cr_assert_eq(profile->stalls->len, 1);
	const struct stall *stall = &g_array_index(profile->stalls, struct stall, 0);
	cr_expect_eq(stall->line, line, "it is at line %u", stall->line);
	cr_expect_eq(stall->sums.count, count);
	cr_expect_float_eq(stall->sums.total_sec, total_sec, 0.003, "%f", stall->sums.total_sec);
	cr_expect_eq(stall_main_cause(&stall->sums), cause);
}

Test(stalls, only_one_call_of_a_callback_is_a_stall)
{
	for (uint16_t version = 1; version < 20; version += 2)
		compute(90, version, IN_CALLBACK(2));
	compute(120, 21, IN_CALLBACK(-7, 3));
	compute(130, 23, IN_CALLBACK(-8, 3));
	compute(500, 24, AT(4));
	expect_only(replay_finish(), 3, 2, 0.25, STALL_COMPUTED);
}

Test(stalls, those_of_one_function_are_not_dealt_out_among_its_lines)
{
	for (uint16_t version = 1; version <= 5; version += 2) {
		compute(version == 3 ? 40 : 70, version, IN_CALLBACK(2));
		compute(version == 3 ? 70 : 40, version, IN_CALLBACK(3));
	}
	expect_only(replay_finish(), 2, 3, 0.33, STALL_COMPUTED);
}

Test(stalls, the_line_that_runs_the_loop_is_not_blamed_for_a_library)
{
	compute(150, 1, IN_CALLBACK(-7));
	const struct profile *profile = replay_finish();
	expect_only(profile, 7, 1, 0.15, STALL_COMPUTED);
	cr_expect_str_eq(g_array_index(profile->stalls, struct stall, 0).file, LIBRARY);
}

Test(stalls, a_wait_counts_though_its_length_comes_much_later)
{
	block(100, 0, 1, 0, IN_CALLBACK(2));
	block(5000, 1, 2, 0, AT(-5, run_once, 99));
	report(EVENT_WAIT_TOTAL, 1, 0, 5000);
	report(EVENT_WAIT_TOTAL, 0, 0, 100);
	expect_only(replay_finish(), 2, 1, 0.1, STALL_BLOCKED);
}

Test(stalls, an_idle_time_with_no_event_does_not_lengthen_a_short_wait)
{
	block(5000, 0, 1, 0, IN_CALLBACK(2));
	compute(1, 3, IN_CALLBACK(3));
	report(EVENT_WAIT_TOTAL, 0, 0, 2);
	cr_expect_eq(replay_finish()->stalls->len, 0);
}

Test(stalls, a_long_wait_in_the_slot_of_an_earlier_callback_is_found)
{
	block(2, 0, 1, 0, IN_CALLBACK(2));
	compute(1, 3, IN_CALLBACK(3));
	replay_wait(400 * NS_PER_MS);
	report(EVENT_WAIT_TOTAL, 0, 0, 403);
	expect_only(replay_finish(), 2, 1, 0.4, STALL_BLOCKED);
}

Test(stalls, a_short_callback_that_is_kept_off_the_cpu_is_none)
{
	compute(5, 1, IN_CALLBACK(2));
	block(300, 0, 1, FLAG_PREEMPTED, IN_CALLBACK(2));
	compute(5, 1, IN_CALLBACK(2));
	report(EVENT_WAIT_TOTAL, 0, 0, 300);
	cr_expect_eq(replay_finish()->stalls->len, 0);
}

Test(stalls, a_wait_for_the_gil_is_put_down_to_its_holder)
{
	struct event tick = python_tick();
	tick.tid = OTHER_THREAD;
	replay_ticks(1, tick, AT(7));
	block(0, 0, 2, FLAG_WAITS_FOR_GIL, AT(-5, run_once, 99));
	replay_ticks(200, tick, AT(7));
	report(EVENT_WAIT_TOTAL, 0, 0, 200);
	expect_only(replay_finish(), 7, 1, 0.2, STALL_GIL);
}

Test(stalls, a_forked_child_is_not_in_the_callback_that_made_it)
{
	replay_wait(NS_PER_MS);
	replay.process = replay_fork();
	run_handle = replay_function("/lib/python3.11/asyncio/events.py", "Handle._run");
	run_once = replay_function("/lib/python3.11/asyncio/base_events.py", "Loop._run_once");
	compute(300, 1, IN_CALLBACK(2));
	cr_expect_eq(replay_finish()->stalls->len, 0);
}

Test(stalls, one_that_spans_intervals_is_counted_once_in_their_sum)
{
	struct merger *merger = merger_create(MERGE_INTERVALS);
	int64_t began_ns = block(0, 0, 1, 0, IN_CALLBACK(2));
	for (int64_t interval = 1; interval <= 4; interval++) {
		replay_wait(60 * NS_PER_MS);
		report(EVENT_WAIT_SO_FAR, 0, began_ns, 60 * interval);
		replay_snapshot();
		const struct profile *profile = replay_rotate();
		cr_expect_eq(profile->stalls->len, interval > 1);
		cr_assert(merger_add(merger, profile, 0, NULL));
	}
	struct profile *sum = merger_finish(merger);
	expect_only(sum, 2, 1, 0.24, STALL_BLOCKED);
	cr_expect_float_eq(g_array_index(sum->stalls, struct stall, 0).sums.longest_sec, 0.24,
			   1e-6);
	profile_destroy(sum);
	merger_destroy(merger);
}

Test(stalls, a_long_collection_is_counted_once_and_a_short_one_never)
{
	struct event tick = python_tick();
	tick.flags |= FLAG_COLLECTING;
	replay_ticks(250, tick, AT(2));
	tick.tick.collections++;
	replay_ticks(90, tick, AT(3));
	const struct profile *profile = replay_finish();
	expect_figure(profile, 2, GC_LONG_COUNT, 1);
	expect_figure(profile, 3, GC_LONG_COUNT, 0);
}
