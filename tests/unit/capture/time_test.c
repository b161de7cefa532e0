#include "capture/events.h"
#include "replay.h"

#define WORKER (MAIN_THREAD + 100)

TestSuite(time, .init = replay_start, .fini = replay_stop);

Test(events, every_kind_has_a_handler)
{
	for (int kind = 0; kind < EVENT_KINDS; kind++)
		cr_expect(events_are_handled(kind), "nothing takes kind %d", kind);
}

Test(time, a_tick_is_python_native_or_kernel)
{
	struct event in_kernel = python_tick();
	in_kernel.flags |= FLAG_IN_KERNEL;
	struct event at_call = python_tick();
	at_call.tick.ip = replay.process->runtime.libc.module.code.start;
	while (!replay.process->runtime.interpreter->version->calls_c[at_call.opcode])
		at_call.opcode++;
	replay_ticks(50, python_tick(), AT(2));
	replay_ticks(30, library_tick(), AT(2));
	replay_ticks(20, in_kernel, AT(2));
	replay_ticks(7, at_call, AT(3));

	const struct profile *profile = replay_finish();
	expect_figure(profile, 2, PYTHON_SEC, 0.05);
	expect_figure(profile, 2, NATIVE_SEC, 0.03);
	expect_figure(profile, 2, KERNEL_SEC, 0.02);
	expect_figure(profile, 3, NATIVE_SEC, 0.007);
	cr_expect_eq(profile->trust.samples, 107);
	cr_expect_float_eq(profile->elapsed_sec, 0.107, 1e-9);
}

Test(time, a_library_is_charged_to_the_innermost_line_in_scope)
{
	replay_ticks(10, python_tick(), AT(-5, 3, -6, 2));
	replay_ticks(4, python_tick(), AT(-5));
	const struct profile *profile = replay_finish();
	expect_figure(profile, 3, PYTHON_SEC, 0.01);
	expect_figure(profile, 2, PYTHON_SEC, 0);
	expect_figure(profile, -5, PYTHON_SEC, 0);
	cr_expect_float_eq(profile->outside.of[PYTHON_SEC], 0.004, 1e-9);
}

Test(time, a_tick_at_a_probe_is_overhead_only_while_it_may_trap)
{
	struct event at_probe = python_tick();
	at_probe.flags |= FLAG_IN_KERNEL | FLAG_IN_RETURN_PROBE;
	probe_windows_expect(replay.process, GROUP_ALLOCATIONS);
	replay_ticks(10, at_probe, AT(2));
	probe_windows_close(replay.process, GROUP_ALLOCATIONS, replay.now_ns);
	replay_wait(10 * NS_PER_SEC);
	replay_ticks(3, at_probe, AT(2));

	const struct profile *profile = replay_finish();
	expect_figure(profile, 2, OVERHEAD_SEC, 0.01);
	expect_figure(profile, 2, KERNEL_SEC, 0.003);
}

Test(time, a_worker_is_charged_only_while_its_caller_is_in_the_library)
{
	struct event worker = library_tick();
	worker.tid = WORKER;
	for (int i = 0; i < 5; i++) {
		replay_ticks(1, library_tick(), AT(2));
		replay_ticks(1, worker, NULL);
	}
	replay_ticks(1, python_tick(), AT(3));
	replay_ticks(2, worker, NULL);

	const struct profile *profile = replay_finish();
	expect_figure(profile, 2, NATIVE_SEC, 0.01);
	expect_figure(profile, 2, INFERRED_SEC, 0.005);
	expect_figure(profile, 3, NATIVE_SEC, 0);
	cr_expect_float_eq(profile->outside.of[NATIVE_SEC], 0.002, 1e-9);
}

Test(time, a_worker_outlives_its_caller_and_the_recording)
{
	struct event caller = library_tick();
	struct event worker = library_tick();
	caller.tid = WORKER + 1;
	worker.tid = WORKER;
	replay_ticks(1, caller, AT(2));
	replay_send((struct event){ .kind = EVENT_THREAD_END, .tid = caller.tid }, NULL);
	replay_ticks(1, worker, NULL);
	replay_ticks(1, library_tick(), AT(3));
	cr_expect_eq(replay_rotate()->totals.of[INFERRED_SEC], 0);
	replay_ticks(1, worker, NULL);
	cr_expect_eq(replay_finish()->totals.of[INFERRED_SEC], 0);
}

Test(time, the_holder_of_the_gil_is_charged_for_each_waiter)
{
	struct event tick = python_tick();
	tick.tick.gil_waiters = 3;
	replay_ticks(10, tick, AT(2));
	const struct profile *profile = replay_finish();
	expect_figure(profile, 2, GIL_BLOCKING_SEC, 0.03);
}

Test(time, a_collection_is_counted_where_it_ran_and_only_once)
{
	struct event collecting = python_tick();
	struct event after = python_tick();
	collecting.flags |= FLAG_COLLECTING;
	after.tick.collections = 1;
	replay_ticks(4, collecting, AT(2));
	replay_ticks(1, after, AT(3));

	probe_windows_open(replay.process, GROUP_COLLECTOR);
	collecting.tick.collections = after.tick.collections++;
	replay_ticks(6, collecting, AT(4));
	replay_send((struct event){ .kind = EVENT_COLLECTION,
				    .collection = { 7 * NS_PER_MS, 6 * NS_PER_MS } },
		    AT(4));
	replay_ticks(1, after, AT(3));

	const struct profile *profile = replay_finish();
	expect_figure(profile, 2, GC_SEC, 0.004);
	expect_figure(profile, 2, GC_COUNT, 1);
	expect_figure(profile, 3, GC_COUNT, 0);
	expect_figure(profile, 4, GC_SEC, 0.006);
	expect_figure(profile, 4, GC_COUNT, 1);
	cr_expect_float_eq(profile->totals.of[GC_MAX_PAUSE_SEC], 0.007, 1e-9);
}

Test(time, a_broken_stack_is_a_loss_of_its_own_interval)
{
	struct event broken = python_tick();
	broken.flags |= FLAG_UNREADABLE;
	replay_ticks(3, broken, AT(2));
	cr_expect_eq(loss_of(replay_rotate(), "stacks_unreadable"), 3);
	cr_expect_eq(loss_of(replay_finish(), "stacks_unreadable"), 0);
}
