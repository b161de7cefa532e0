#include "replay.h"

#define MAPS (UINT64_C(1) << 40)
#define LINES 8
#define STEPS 600

static int random_line(GRand *random)
{
	return g_rand_int_range(random, 2, LINES) * (g_rand_boolean(random) ? 1 : -1);
}

/* Calls `now_and_then`, unless it is NULL, between the events of three threads. */
static const struct profile *replay_at_random(guint32 seed,
					      const struct profile *(*now_and_then)(void))
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	for (int step = 1; step <= STEPS; step++) {
		const int *stack = AT(random_line(random), random_line(random));
		struct event event = g_rand_boolean(random) ? python_tick() : library_tick();
		event.tid = MAIN_THREAD + g_rand_int_range(random, 0, 3);
		replay_ticks(g_rand_int_range(random, 1, 4), event, stack);
		uint64_t waited_ns = g_rand_int_range(random, 0, PERIOD_NS);
		replay_send((struct event){ .kind = EVENT_BLOCKED,
					    .tid = event.tid,
					    .wait = { .slot = step,
						      .wait_ns = waited_ns,
						      .idle_ns = waited_ns / 3 } },
			    stack);
		uint64_t address = MAPS + g_rand_int_range(random, 0, 50) * MB;
		replay_memory(g_rand_boolean(random) ? EVENT_MAP : EVENT_UNMAP, address, 3 * MB,
			      stack);
		if (now_and_then && step % 50 == 0)
			now_and_then();
	}
	return replay_finish();
}

struct sums {
	struct figures totals, lines[LINES];
	guint stacks, frames, threads;
};

static struct sums sums_of_run(guint32 seed, const struct profile *(*now_and_then)(void))
{
	replay_start();
	const struct profile *profile = replay_at_random(seed, now_and_then);
	struct sums sums = { .totals = profile->totals,
			     .stacks = profile->stacks->len,
			     .frames = profile->frames->len,
			     .threads = profile->threads->len };
	for (int line = 2; line < LINES; line++)
		for (int metric = 0; metric < METRICS; metric++)
			sums.lines[line].of[metric] = figure_at(profile, line, metric);
	replay_stop();
	return sums;
}

Test(snapshots, change_nothing)
{
	struct sums plain = sums_of_run(1, NULL);
	struct sums watched = sums_of_run(1, replay_snapshot);
	cr_expect_gt(plain.lines[2].of[IDLE_SEC], 0);
	cr_expect_arr_eq(&plain.totals, &watched.totals, sizeof(plain.totals));
	cr_expect_arr_eq(plain.lines, watched.lines, sizeof(plain.lines));
	cr_expect(plain.stacks == watched.stacks && plain.frames == watched.frames &&
		  plain.threads == watched.threads);
}

TestSuite(summary, .init = replay_start, .fini = replay_stop);

Test(summary, lines_threads_processes_and_stacks_each_add_up_to_the_totals)
{
	const struct profile *profile = replay_at_random(2, NULL);
	struct figures parts[4] = { profile->outside };
	for (guint i = 0; i < profile->files->len; i++) {
		struct figures of_file = source_file_totals(profile->files->pdata[i]);
		figures_add(&parts[0], &of_file);
	}
	for (guint i = 0; i < profile->threads->len; i++)
		figures_add(&parts[1], &g_array_index(profile->threads, struct task, i).figures);
	figures_add(&parts[2], &g_array_index(profile->processes, struct task, 0).figures);
	for (guint i = 0; i < profile->stacks->len; i++)
		figures_add(&parts[3], &g_array_index(profile->stacks, struct stack, i).figures);

	cr_expect_gt(profile->outside.of[HELD_MB] + profile->outside.of[WAIT_SEC], 0);
	for (size_t part = 0; part < G_N_ELEMENTS(parts); part++)
		for (int metric = 0; metric < METRICS; metric++)
			if (metric_adds_up(&metric_table[metric]))
				cr_expect_float_eq(
					parts[part].of[metric], profile->totals.of[metric], 1e-4,
					"%s in part %zu", metric_table[metric].name, part);
	cr_expect_float_eq(profile->totals.of[AT_PEAK_MB], profile->totals.of[PEAK_MB], 1e-6);
	for (int line = 2; line < LINES; line++)
		cr_expect_leq(figure_at(profile, line, HELD_MB), figure_at(profile, line, PEAK_MB));
}

static struct figures intervals;

static const struct profile *add_interval(void)
{
	const struct profile *profile = replay_rotate();
	figures_add(&intervals, &profile->totals);
	return profile;
}

Test(intervals, add_up_to_the_whole_run)
{
	static const enum metric added[] = { PYTHON_SEC, NATIVE_SEC, WAIT_SEC, IDLE_SEC,
					     MALLOC_MB };
	struct sums whole = sums_of_run(3, NULL);
	sums_of_run(3, add_interval);
	for (size_t i = 0; i < G_N_ELEMENTS(added); i++)
		cr_expect_float_eq(intervals.of[added[i]], whole.totals.of[added[i]], 1e-4, "%s",
				   metric_table[added[i]].name);
}

Test(summary, the_clock_stands_still_while_the_capture_is_off)
{
	replay_memory(EVENT_MAP, MAPS, 10 * MB, AT(2));
	replay_wait(NS_PER_SEC);
	replay_memory(EVENT_UNMAP, MAPS, 10 * MB, NULL);
	replay_switch(false);
	replay_wait(60 * NS_PER_SEC);
	replay_switch(true);
	replay_wait(3 * NS_PER_SEC);

	const struct profile *profile = replay_rotate();
	cr_expect_float_eq(profile->elapsed_sec, 4, 1e-9);
	expect_figure(profile, 2, AVERAGE_MB, 2.5);
	cr_expect(has_note(profile, "off for part"));
	cr_expect_not(has_note(replay_finish(), "off for part"));
}

Test(summary, the_scope_is_widened_only_while_libraries_have_nearly_all_the_time)
{
	replay_ticks(200, python_tick(), AT(-3));
	const struct profile *wide = replay_snapshot();
	replay_ticks(50, python_tick(), AT(2));
	const struct profile *narrow = replay_finish();
	cr_expect(wide->trust.scope_widened && !narrow->trust.scope_widened);
	expect_figure(wide, -3, PYTHON_SEC, 0.2);
	expect_figure(narrow, -3, PYTHON_SEC, 0);
}

Test(summary, marking_a_function_moves_what_was_counted_before)
{
	replay_ticks(10, python_tick(), AT(2, -3));
	replay_memory(EVENT_MAP, MAPS, 4 * MB, AT(2, -3));
	cr_assert(capture_choose(replay.capture, LIBRARY ":work", NULL));
	const struct profile *profile = replay_finish();
	expect_figure(profile, -3, PYTHON_SEC, 0.01);
	expect_figure(profile, -3, PEAK_MB, 4);
	expect_figure(profile, 2, PYTHON_SEC, 0);
}
