#include "replay.h"

#define WORKER (MAIN_THREAD + 1)
#define SECOND_CALLER (MAIN_THREAD + 2)

static int result, work_item, event_wait, in_other_package;

static void define_functions(void)
{
	result = replay_function("/lib/python3.11/concurrent/futures/_base.py", "Future.result");
	work_item = replay_function("/lib/python3.11/concurrent/futures/thread.py", "_worker");
	event_wait = replay_function("/lib/python3.11/threading.py", "Event.wait");
	in_other_package = replay_function("/made/site-packages/other/sender.py", "send");
}

static void start(void)
{
	replay_start();
	define_functions();
}

TestSuite(pool_workers, .init = start, .fini = replay_stop);

static void block(uint32_t tid, const int *stack)
{
	replay_send((struct event){ .kind = EVENT_BLOCKED, .tid = tid }, stack);
}

static void work(int ms, uint32_t tid, const int *stack)
{
	struct event tick = python_tick();
	tick.tid = tid;
	replay_ticks(ms, tick, stack);
}

Test(pool_workers, each_line_has_what_ran_while_it_waited)
{
	block(MAIN_THREAD, AT(event_wait, result, 2));
	work(30, WORKER, AT(-7, work_item));
	block(MAIN_THREAD, AT(event_wait, result, 3));
	work(50, WORKER, AT(-7, work_item));
	block(MAIN_THREAD, AT(4));
	work(10, WORKER, AT(-7, work_item));
	const struct profile *profile = replay_finish();
	expect_figure(profile, 2, INFERRED_SEC, 0.03);
	expect_figure(profile, 3, PYTHON_SEC, 0.05);
	cr_expect_float_eq(profile->outside.of[PYTHON_SEC], 0.01, 1e-6);
}

Test(pool_workers, a_librarys_own_wait_has_only_that_librarys_threads)
{
	block(MAIN_THREAD, AT(event_wait, -5, 2));
	work(30, WORKER, AT(-7));
	work(20, WORKER + 5, AT(in_other_package));
	expect_figure(replay_finish(), 2, INFERRED_SEC, 0.03);
}

Test(pool_workers, a_program_that_waits_for_ever_does_not_get_background_threads)
{
	work(200, MAIN_THREAD, AT(3));
	block(MAIN_THREAD, AT(event_wait, 2));
	work(30, WORKER, AT(-7, work_item));
	expect_figure(replay_finish(), 2, PYTHON_SEC, 0);
}

Test(pool_workers, with_two_lines_waiting_it_is_neithers)
{
	block(MAIN_THREAD, AT(result, 2));
	block(SECOND_CALLER, AT(result, 3));
	work(300, WORKER, AT(-7, work_item));
	replay_send((struct event){ .kind = EVENT_THREAD_END, .tid = SECOND_CALLER }, NULL);
	work(10, WORKER, AT(-7, work_item));
	const struct profile *profile = replay_finish();
	expect_figure(profile, 2, PYTHON_SEC, 0.01);
	expect_figure(profile, 3, PYTHON_SEC, 0);
	cr_expect(has_note(profile, "ran for 0.30 s while several lines"));
}

Test(pool_workers, a_servers_thread_works_for_no_other_between_requests)
{
	block(MAIN_THREAD, AT(result, 2));
	work(10, WORKER, AT(5, -7, work_item));
	work(30, WORKER, AT(-7, work_item));
	const struct profile *profile = replay_finish();
	expect_figure(profile, 2, PYTHON_SEC, 0);
	expect_figure(profile, 5, INFERRED_SEC, 0);
}

Test(pool_workers, a_forked_worker_goes_to_the_line_that_waits_and_not_the_one_that_forked)
{
	block(MAIN_THREAD, AT(result, 3));
	replay_rotate();
	replay.process = replay_fork();
	int bootstrap = replay_function("/lib/python3.11/multiprocessing/process.py", "_bootstrap");
	work(40, 0, AT(-7, bootstrap, 2));
	const struct profile *profile = replay_finish();
	expect_figure(profile, 2, PYTHON_SEC, 0);
	expect_figure(profile, 3, INFERRED_SEC, 0.04);
}
