#include "replay.h"

#define HEAP (UINT64_C(1) << 32)
#define MAPS (UINT64_C(1) << 40)
#define ROUNDS 100
#define ROUND_NS (100 * NS_PER_MS)
#define BLOCK_BYTES (64 << 10)

TestSuite(leaks, .init = replay_start, .fini = replay_stop);

static const struct leak *only_leak(const struct profile *profile)
{
	cr_assert_eq(profile->leaks->len, 1);
	return &g_array_index(profile->leaks, struct leak, 0);
}

static void keep_more(uint64_t round, const int *stack)
{
	replay.resident_bytes += 2 * MB;
	replay_memory(EVENT_MAP, MAPS + 2 * round * MB, 2 * MB, stack);
}

static void expect_no_finding(void)
{
	const struct profile *profile = replay_finish();
	cr_expect_eq(profile->leaks->len, 0);
	cr_expect_eq(profile->growth.mb_per_sec, 0);
}

Test(leaks, steady_growth_is_one_and_churn_a_load_and_a_window_are_not)
{
	replay_memory(EVENT_MAP, 2 * MAPS, 200 * MB, AT(4));
	for (uint64_t round = 0; round < ROUNDS; round++) {
		keep_more(round, AT(2));
		replay_memory(EVENT_MAP, 3 * MAPS, 50 * MB, AT(3));
		replay_memory(EVENT_MAP, 4 * MAPS + round % 10 * 2 * MB, 2 * MB, AT(5));
		replay_wait(ROUND_NS);
		replay_memory(EVENT_UNMAP, 3 * MAPS, 50 * MB, NULL);
	}
	const struct leak *leak = only_leak(replay_finish());
	cr_expect_eq(leak->line, 2);
	cr_expect_float_eq(leak->mb_per_sec, 20, 1);
	cr_expect_str_eq(leak->evidence, "blocks");
}

Test(leaks, what_is_let_go_before_the_end_is_not_one)
{
	for (uint64_t round = 0; round < ROUNDS; round++) {
		keep_more(round, AT(2));
		replay_wait(ROUND_NS);
	}
	replay_memory(EVENT_UNMAP, MAPS, 2 * MB * ROUNDS, NULL);
	expect_no_finding();
}

Test(leaks, there_is_none_while_the_kernel_counts_no_more)
{
	replay.resident_bytes = 300 * MB;
	for (uint64_t round = 0; round < ROUNDS; round++) {
		replay.resident_bytes -= 2 * MB; /* of what it held before we came */
		keep_more(round, AT(2));
		replay_wait(ROUND_NS);
	}
	expect_no_finding();
}

Test(leaks, an_import_is_not_one)
{
	for (uint64_t round = 0; round < ROUNDS; round++) {
		keep_more(round, AT(-3, IN_IMPORTLIB, 2));
		replay_wait(ROUND_NS);
	}
	expect_no_finding();
}

Test(leaks, one_load_after_another_is_not_growth)
{
	for (int line = 2; line < 8; line++) {
		replay_memory(EVENT_MAP, MAPS * line, 100 * MB, AT(line));
		for (int round = 0; round < 20; round++) {
			replay.resident_bytes += 5 * MB;
			replay_wait(ROUND_NS);
		}
	}
	expect_no_finding();
}

static const struct profile *grow_on_lines(int lines)
{
	for (uint64_t round = 0; round < ROUNDS; round++) {
		for (int line = 0; line < lines; line++)
			keep_more(round * lines + line, AT(2 + line));
		replay_wait(ROUND_NS);
	}
	return replay_finish();
}

Test(leaks, a_few_lines_that_share_the_growth_are_each_one)
{
	cr_expect_eq(grow_on_lines(3)->leaks->len, 3);
}

Test(leaks, growth_on_many_lines_names_none)
{
	const struct profile *profile = grow_on_lines(12);
	cr_expect_eq(profile->leaks->len, 0);
	cr_expect_float_eq(profile->growth.mb_per_sec, 240, 12);
}

/*
 * The heap grows by 1 MB a round under line 3, which frees all that it takes. The probes are on for
 * a moment in every tenth round, and then see one block of line 2 too.
 */
static const struct profile *grow_beside_churn(bool blocks_survive, bool with_snapshots)
{
	replay.coverage = 0.05;
	for (uint64_t round = 0; round < ROUNDS; round++) {
		uint64_t top = HEAP + round * MB;
		probe_windows_close(replay.process, GROUP_ALLOCATIONS, replay.now_ns);
		replay.resident_bytes += MB;
		replay_memory(EVENT_HEAP_GROWTH, top, MB, AT(3));
		if (round % 10 == 0) {
			probe_windows_open(replay.process, GROUP_ALLOCATIONS);
			replay_malloc(top + 16, BLOCK_BYTES, AT(2));
			replay_malloc(HEAP - MB, BLOCK_BYTES / 2, AT(3));
			replay_free(HEAP - MB, BLOCK_BYTES / 2, true);
			if (!blocks_survive)
				replay_free(top + 16, BLOCK_BYTES, false);
		}
		replay_wait(ROUND_NS);
		if (with_snapshots)
			replay_snapshot();
	}
	return replay_finish();
}

static void expect_growth_on_survivors(const struct profile *profile)
{
	const struct leak *leak = only_leak(profile);
	cr_expect_eq(leak->line, 2);
	cr_expect_str_eq(leak->evidence, "sampled blocks");
	cr_expect_float_eq(leak->mb_per_sec, 10, 0.5);
	expect_figure(profile, 2, HELD_MB, ROUNDS);
	expect_figure(profile, 3, HELD_MB, 0);
	expect_figure(profile, 2, AT_PEAK_MB, ROUNDS);
	cr_expect_float_eq(profile->totals.of[HELD_MB], ROUNDS, 1e-5);
}

Test(leaks, unprobed_growth_goes_to_the_line_whose_blocks_survive)
{
	expect_growth_on_survivors(grow_beside_churn(true, false));
}

Test(leaks, snapshots_move_no_growth_twice)
{
	expect_growth_on_survivors(grow_beside_churn(true, true));
}

Test(leaks, with_no_survivors_growth_is_on_no_line)
{
	const struct profile *profile = grow_beside_churn(false, false);
	cr_expect_eq(profile->leaks->len, 0);
	cr_expect_float_eq(profile->growth.mb_per_sec, 10, 0.5);
	expect_figure(profile, 3, HELD_MB, 0);
	cr_expect_float_eq(profile->unattributed.of[HELD_MB], ROUNDS, 1);
}
