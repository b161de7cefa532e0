#include "replay.h"

#define MAPS (UINT64_C(1) << 40)

TestSuite(life_cycle, .init = replay_start, .fini = replay_stop);

static enum runtime_search find_nothing(pid_t pid)
{
	return RUNTIME_ABSENT;
}

static enum runtime_search refuse(pid_t pid)
{
	return RUNTIME_REFUSED;
}

static const struct task *process_row(const struct profile *profile, guint index)
{
	cr_assert_lt(index, profile->processes->len);
	return &g_array_index(profile->processes, struct task, index);
}

Test(life_cycle, a_fork_has_its_own_row_and_its_own_addresses)
{
	struct process *parent = replay.process;
	replay_memory(EVENT_MAP, MAPS, 4 * MB, AT(2));
	replay.process = replay_fork();
	replay_ticks(60, python_tick(), AT(3));
	replay_memory(EVENT_UNMAP, MAPS, 4 * MB, NULL);
	replay_memory(EVENT_MAP, MAPS, 6 * MB, AT(3));
	replay_exit();
	replay.process = parent;
	replay_memory(EVENT_MAP, 2 * MAPS, 5 * MB, AT(2));

	const struct profile *profile = replay_finish();
	expect_figure(profile, 2, HELD_MB, 9);
	expect_figure(profile, 3, HELD_MB, 6);
	cr_expect_float_eq(profile->totals.of[PEAK_MB], 10, 1e-9);
	cr_expect(has_note(profile, "so it is above the peak"));
	cr_expect_eq(process_row(profile, 1)->id, FIRST_PID + 1);
	cr_expect_float_eq(process_row(profile, 1)->figures.of[PYTHON_SEC], 0.06, 1e-9);
}

Test(life_cycle, a_line_in_forks_that_ran_in_turn_holds_no_more_than_its_peak)
{
	struct process *parent = replay.process;
	for (int i = 0; i < 3; i++) {
		replay.process = replay_fork();
		replay_ticks(60, python_tick(), AT(3));
		replay_memory(EVENT_MAP, MAPS, 2 * MB, AT(3));
		replay_exit();
		replay.process = parent;
	}
	const struct profile *profile = replay_finish();
	expect_figure(profile, 3, HELD_MB, 2);
	expect_figure(profile, 3, PEAK_MB, 2);
	cr_expect_eq(process_row(profile, profile->processes->len - 1)->figures.of[HELD_MB], 2);
	cr_expect_not(has_note(profile, "so it is above the peak"));
}

Test(life_cycle, the_moment_before_an_exec_is_the_parents)
{
	replay.look = find_nothing;
	replay_ticks(1, python_tick(), AT(2));
	replay.process = replay_fork();
	replay_ticks(2, python_tick(), AT(2));
	replay.process = replay_exec();
	replay_wait(NS_PER_SEC);
	replay_send((struct event){ .kind = EVENT_TICK, .tick.period_ns = PERIOD_NS }, NULL);

	const struct profile *profile = replay_finish();
	cr_expect_eq(profile->processes->len, 1);
	cr_expect_eq(profile->threads->len, 1);
	cr_expect_float_eq(figures_cpu_sec(&process_row(profile, 0)->figures), 0.003, 1e-9);
}

Test(life_cycle, an_interpreter_that_is_loaded_late_is_found)
{
	replay.look = find_nothing;
	replay.process = replay_exec();
	replay_wait(NS_PER_SEC);
	cr_expect_eq(capture_progress(replay.capture).processes, 0);
	replay.look = NULL;
	replay_wait(NS_PER_SEC);
	replay_ticks(5, python_tick(), AT(2));
	const struct profile *profile = replay_finish();
	expect_figure(profile, 2, PYTHON_SEC, 0.005);
}

Test(life_cycle, late_events_count_time_but_take_no_memory_and_then_are_dropped)
{
	replay.process = replay_fork();
	uint32_t id = replay.process->id;
	struct event tick = python_tick();
	replay_exit();
	replay_ticks(1, tick, AT(2));
	replay_memory(EVENT_MAP, MAPS, MB, AT(2));
	replay_wait(NS_PER_SEC);
	cr_expect_null(replay_find(id));
	replay.process = replay_find(1);
	tick.process = id;
	replay_ticks(1, tick, AT(2));

	const struct profile *profile = replay_finish();
	expect_figure(profile, 2, PYTHON_SEC, 0.001);
	cr_expect_eq(profile->totals.of[PEAK_MB], 0);
}

Test(life_cycle, the_run_ends_with_its_last_python_process)
{
	replay_ticks(100, python_tick(), AT(2));
	replay_exit();
	replay_wait(5 * NS_PER_SEC);
	cr_expect_float_eq(replay_finish()->elapsed_sec, 0.1, 1e-9);
}

Test(life_cycle, a_refused_process_is_noted_only_in_the_intervals_of_its_life)
{
	replay.look = refuse;
	replay.process = replay_fork();
	replay.process = replay_exec();
	replay_wait(NS_PER_SEC);
	cr_expect(has_note(replay_rotate(), "not profiled"));
	cr_expect(has_note(replay_rotate(), "not profiled"));
	replay_exit();
	cr_expect(has_note(replay_rotate(), "not profiled"));
	cr_expect_not(has_note(replay_rotate(), "not profiled"));
}

static void set_finalizing(uint64_t word)
{
	const struct py_layout *py = &replay.process->runtime.layout;
	replay_write(py->runtime + py->runtime_finalizing, word);
}

static void finalize(void)
{
	replay_memory(EVENT_MAP, MAPS, 8 * MB, AT(2));
	set_finalizing(1);
	replay_send((struct event){ .kind = EVENT_FINALIZING }, NULL);
	g_array_append_val(replay.mappings, ((struct mapping){ .span = { 2 * MAPS, 3 * MAPS } }));
}

Test(life_cycle, what_an_interpreter_frees_as_it_shuts_down_was_held_to_the_end)
{
	finalize();
	replay_send((struct event){ .kind = EVENT_TOUCH, .tid = MAIN_THREAD + 100 }, NULL);
	replay_wait(NS_PER_SEC);
	const struct profile *profile = replay_finish();
	expect_figure(profile, 2, HELD_MB, 8);
	cr_expect_not(has_note(profile, "started again"));
}

static void expect_new_start(void)
{
	cr_expect(probe_windows_of(replay.process)->open[GROUP_ALLOCATIONS]);
	const struct profile *profile = replay_finish();
	expect_figure(profile, 2, HELD_MB, 0);
	cr_expect(has_note(profile, "started again"));
}

Test(life_cycle, an_interpreter_that_starts_again_is_seen_in_its_memory)
{
	finalize();
	set_finalizing(0);
	replay_wait(NS_PER_SEC);
	expect_new_start();
}

Test(life_cycle, or_else_by_its_first_mapping)
{
	finalize();
	replay_memory(EVENT_MAP, 2 * MAPS, MB, AT(3));
	expect_new_start();
}
