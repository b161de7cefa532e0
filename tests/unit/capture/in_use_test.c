#include "capture/preloaded.h"
#include "capture/sources/earlier_memory.h"
#include "capture/sources/heap_extent.h"
#include "capture/sources/owned_memory.h"
#include "profile/merge/merge.h"
#include "replay.h"

#define HEAP (UINT64_C(1) << 32)
#define MAPS (UINT64_C(1) << 40)
#define BASE_MB 100
#define MINUTE_NS (60 * NS_PER_SEC)
/* With its header it is 64 KB. */
#define BLOCK_BYTES ((64 << 10) - 8)
#define BLOCK_MB ((double)BLOCK_BYTES / MB)

static void start(void)
{
	replay_start();
	replay.resident_bytes = BASE_MB * MB;
}

TestSuite(in_use, .init = start, .fini = replay_stop);
TestSuite(slow_leaks, .init = start, .fini = replay_stop);

static const struct profile *next_minute(void)
{
	for (int i = 0; i < 6; i++)
		replay_wait(MINUTE_NS / 6);
	return replay_rotate();
}

static const struct profile *after_minutes(int count)
{
	while (--count)
		next_minute();
	return next_minute();
}

static void map(uint64_t address, uint64_t bytes, int line)
{
	replay.resident_bytes += (int64_t)bytes;
	replay_memory(EVENT_MAP, address, bytes, AT(line, 50));
}

static void unmap(uint64_t address, uint64_t bytes)
{
	replay.resident_bytes -= (int64_t)bytes;
	replay_memory(EVENT_UNMAP, address, bytes, NULL);
}

static void set_probes(bool on)
{
	if (on)
		probe_windows_open(replay.process, GROUP_ALLOCATIONS);
	else
		probe_windows_close(replay.process, GROUP_ALLOCATIONS, replay.now_ns);
}

static uint64_t block_at(uint64_t index)
{
	return HEAP + 16 + index * (BLOCK_BYTES + 8);
}

Test(in_use, outlives_intervals_while_held_does_not)
{
	map(MAPS, 30 * MB, 2);
	next_minute();
	map(2 * MAPS, 5 * MB, 2);
	replay_malloc(block_at(0), BLOCK_BYTES, AT(3));
	const struct profile *profile = next_minute();
	expect_figure(profile, 2, IN_USE_MB, 35);
	expect_figure(profile, 2, HELD_MB, 5);
	expect_figure(profile, 2, PEAK_MB, 5);
	cr_expect_float_eq(profile->totals.of[IN_USE_MB], BASE_MB + 35, 1e-5);
	cr_expect_float_eq(profile->unattributed.of[IN_USE_MB], BASE_MB - BLOCK_MB, 1e-5);

	unmap(MAPS, 10 * MB);
	profile = after_minutes(100);
	expect_figure(profile, 2, IN_USE_MB, 25);
	expect_figure(profile, 2, HELD_MB, 0);
	expect_figure(profile, 3, IN_USE_MB, BLOCK_MB);
	cr_expect_eq(profile->frames->len, 3, "the caller is kept too");

	replay_free(block_at(0), BLOCK_BYTES, true);
	expect_figure(replay_snapshot(), 3, IN_USE_MB, 0);
	expect_figure(replay_finish(), 2, IN_USE_MB, 25);
}

Test(in_use, is_each_processs_own_and_goes_with_it)
{
	struct process *parent = replay.process;
	map(MAPS, 10 * MB, 2);
	replay.process = replay_fork();
	replay_memory(EVENT_MAP, 2 * MAPS, 4 * MB, AT(3));
	replay.proportional_bytes = 60 * MB;
	const struct profile *profile = after_minutes(2);
	cr_assert_eq(profile->processes->len, 2);
	for (guint i = 0; i < 2; i++)
		cr_expect_eq(
			g_array_index(profile->processes, struct task, i).figures.of[IN_USE_MB],
			60);
	cr_expect_eq(profile->totals.of[IN_USE_MB], profile->resident.end_mb);
	expect_figure(profile, 3, IN_USE_MB, 4);

	replay_exit();
	replay.process = parent;
	profile = next_minute();
	expect_figure(profile, 3, IN_USE_MB, 0);
	cr_expect_eq(profile->totals.of[IN_USE_MB], BASE_MB + 10);
	replay_exit();
	cr_expect_eq(replay_finish()->totals.of[IN_USE_MB], 0);
}

Test(in_use, leaves_out_what_was_never_touched_and_is_never_above_the_kernels_count)
{
	replay_memory(EVENT_MAP, MAPS, 500 * MB, AT(2));
	replay_malloc(block_at(0), BLOCK_BYTES, AT(3));
	replay.absent_bytes = 490 * MB;
	const struct profile *profile = after_minutes(2);
	expect_figure(profile, 2, IN_USE_MB, 10);
	expect_figure(profile, 3, IN_USE_MB, BLOCK_MB);

	replay.absent_bytes = 0; /* as if in swap */
	profile = next_minute();
	cr_expect_float_eq(profile->totals.of[IN_USE_MB], BASE_MB, 1e-5);
	cr_expect(profile->trust.is_estimate[IN_USE_MB]);
}

Test(in_use, growth_of_the_heap_is_no_evidence)
{
	set_probes(false);
	replay.resident_bytes += 8 * MB;
	replay_memory(EVENT_HEAP_GROWTH, HEAP, 8 * MB, AT(2));
	const struct profile *profile = next_minute();
	expect_figure(profile, 2, IN_USE_MB, 0);
	cr_expect_eq(profile->unattributed.of[IN_USE_MB], BASE_MB + 8);
}

Test(in_use, growth_goes_to_the_line_that_is_later_seen_to_keep_its_blocks)
{
	set_probes(false);
	replay_memory(EVENT_HEAP_GROWTH, HEAP, 4 * MB, AT(2));
	for (uint64_t i = 0; i < 80; i++)
		replay_write(block_at(i) - 8, (BLOCK_BYTES + 8) | CHUNK_FOLLOWS_ONE_IN_USE);
	after_minutes(2);
	set_probes(true);
	replay_malloc(block_at(80), BLOCK_BYTES, AT(3));
	for (int i = 0; i < 100; i++)
		replay_wait(NS_PER_SEC);
	expect_figure(next_minute(), 3, IN_USE_MB, 4 + BLOCK_MB);
}

Test(in_use, blocks_that_a_sample_stands_for_are_not_found_again_in_the_heap)
{
	const uint64_t count = 8000;
	struct span heap = span_of(HEAP, count * 1024);
	heap_extent_grow(replay.process, heap);
	for (uint64_t i = 0; i < count; i++)
		replay_malloc(HEAP + 16 + 1024 * i, 1016, AT(2));
	next_minute();
	set_probes(false);
	set_probes(true);
	const struct profile *profile = NULL;
	for (uint64_t minute = 0; minute < 4; minute++) {
		/* As at the first touch of a thread's heap in an interval. */
		heap_extent_grow(replay.process, heap);
		replay_malloc(2 * HEAP + 1024 * minute, 1016, AT(2));
		profile = next_minute();
	}
	cr_expect_float_eq(figure_at(profile, 2, IN_USE_MB), 1016.0 * (count + 4) / MB, 0.01);
}

Test(in_use, a_block_that_is_freed_unseen_leaves_its_line)
{
	replay_malloc(block_at(0), BLOCK_BYTES, AT(2));
	replay_malloc(block_at(2), BLOCK_BYTES, AT(3));
	next_minute();
	set_probes(false);
	replay_free(block_at(0), BLOCK_BYTES, false);
	const struct profile *profile = next_minute();
	expect_figure(profile, 2, IN_USE_MB, 0);
	expect_figure(profile, 3, IN_USE_MB, BLOCK_MB);
}

Test(in_use, a_block_that_may_have_been_replaced_unseen_stays_only_while_its_line_keeps_more)
{
	replay_malloc(block_at(0), BLOCK_BYTES, AT(2));
	for (uint64_t minute = 1; minute <= 40; minute++) {
		replay_malloc(block_at(minute), BLOCK_BYTES, AT(3));
		set_probes(false);
		const struct profile *profile = next_minute();
		set_probes(true);
		expect_figure(profile, 2, IN_USE_MB, minute <= 31 ? BLOCK_MB : 0);
		expect_figure(profile, 3, IN_USE_MB, (double)minute * BLOCK_MB);
	}
	expect_figure(after_minutes(32), 3, IN_USE_MB, 0);
}

Test(in_use, what_is_unmapped_while_the_capture_is_off_leaves_its_line)
{
	g_array_unref(replay.mappings);
	replay.mappings = mappings_parse("20000000000-20001000000 rwxp 00000000 00:00 0\n");
	map(MAPS, 10 * MB, 2);
	map(2 * MAPS, 10 * MB, 3);
	next_minute();
	replay_switch(false);
	replay_switch(true);
	const struct profile *profile = next_minute();
	expect_figure(profile, 2, IN_USE_MB, 0);
	expect_figure(profile, 3, IN_USE_MB, 10);
	expect_figure(after_minutes(32), 3, IN_USE_MB, 0);
}

static void sample(enum event_kind kind, uint64_t address, int line)
{
	uint64_t size = kind == EVENT_SAMPLED_BLOCK ? 1024 : 0;
	replay_send((struct event){ .kind = kind,
				    .block = { .address = address,
					       .size = size,
					       .growth = size,
					       .weight = 64 * size } },
		    AT(line));
}

Test(in_use, sampled_blocks_stay_until_they_are_freed_or_a_free_is_lost)
{
	preloaded_hear(replay.process, OBJECTS_FROM_PYMALLOC, 0);
	for (uint64_t i = 0; i < 32; i++)
		sample(EVENT_SAMPLED_BLOCK, block_at(i), 2);
	next_minute();
	for (uint64_t i = 0; i < 16; i++)
		sample(EVENT_SAMPLED_END, block_at(i), 3);
	expect_figure(after_minutes(40), 2, IN_USE_MB, 1);
	earlier_memory_doubt(replay.process, MISSED_SAMPLED_FREES);
	expect_figure(after_minutes(32), 2, IN_USE_MB, 0);
}

Test(in_use, what_is_carried_levels_off_with_ever_new_code_and_blocks)
{
	replay.resident_bytes = 4000 * MB;
	uint64_t blocks = 0;
	for (int minute = 0; minute < 8; minute++) {
		for (int i = 0; i < 500; i++) {
			g_autofree char *file = g_strdup_printf("/made/new_%d_%d.py", minute, i);
			replay_malloc(HEAP + 1024 * blocks++, 1000, AT(replay_function(file, "f")));
			for (int more = 0; more < 4; more++)
				replay_malloc(HEAP + 1024 * blocks++, 1000, AT(2));
		}
		next_minute();
	}
	const struct profile *profile = next_minute();
	expect_figure(profile, 2, IN_USE_MB, 8 * 2000 * 1000.0 / MB);
	cr_expect_eq(profile->frames->len, 1024);
	cr_expect_eq(profile->totals.of[IN_USE_MB], 4000);
	guint ranges = 0;
	FOR_EACH_RANGE (range, earlier_memory_ledger(replay.process))
		ranges++;
	cr_expect_leq(ranges, 3072);
}

static double merged_mb(enum merge_kind kind, const struct profile *const *inputs, int line)
{
	struct merger *merger = merger_create(kind);
	for (; *inputs; inputs++)
		cr_assert(merger_add(merger, *inputs, 0, NULL));
	struct profile *sum = merger_finish(merger);
	double mb = line ? figure_at(sum, line, IN_USE_MB) : sum->totals.of[IN_USE_MB];
	profile_destroy(sum);
	merger_destroy(merger);
	return mb;
}

Test(in_use, a_sum_of_intervals_has_that_of_the_last)
{
	map(MAPS, 30 * MB, 2);
	const struct profile *first = next_minute();
	unmap(MAPS, 30 * MB);
	map(MAPS, 4 * MB, 3);
	const struct profile *inputs[] = { first, next_minute(), NULL };
	cr_expect_eq(merged_mb(MERGE_INTERVALS, inputs, 0), BASE_MB + 4);
	cr_expect_eq(merged_mb(MERGE_INTERVALS, inputs, 2), 0);
	cr_expect_eq(merged_mb(MERGE_INTERVALS, inputs, 3), 4);
}

/* Too little for any one interval to show. */
#define STEP_BYTES (256 << 10)

static void expect_no_finding(const struct profile *profile)
{
	cr_expect(!profile->leaks->len && !profile->growth.mb_per_sec);
}

Test(slow_leaks, one_is_named_with_its_rate_and_callers_until_it_is_let_go)
{
	const struct profile *profile = NULL;
	map(2 * MAPS, 50 * MB, 3);
	for (uint64_t minute = 0; minute < 30; minute++) {
		map(MAPS + minute * STEP_BYTES, STEP_BYTES, 2);
		profile = next_minute();
		cr_assert_eq(profile->leaks->len, minute >= 12);
	}
	const struct leak *leak = (const struct leak *)profile->leaks->data;
	cr_expect(leak->line == 2 && leak->frames->len == 2);
	cr_expect_str_eq(leak->evidence, "blocks");
	cr_expect_float_eq(leak->mb_per_sec, 0.25 / 60, 1e-5);
	cr_expect_eq(profile->growth.mb_per_sec, 0);
	unmap(MAPS, 30 * STEP_BYTES);
	expect_no_finding(next_minute());
}

Test(slow_leaks, a_cache_that_was_full_before_we_came_is_not_one)
{
	for (uint64_t minute = 0; minute < 60; minute++) {
		unmap(2 * MAPS + minute * STEP_BYTES, STEP_BYTES);
		map(MAPS + minute * STEP_BYTES, STEP_BYTES, 2);
		expect_no_finding(next_minute());
	}
}

Test(slow_leaks, nor_is_such_a_cache_beside_a_true_one)
{
	const struct profile *profile = NULL;
	for (uint64_t minute = 0; minute < 30; minute++) {
		unmap(2 * MAPS + minute * STEP_BYTES, STEP_BYTES);
		map(MAPS + minute * STEP_BYTES, STEP_BYTES, 2);
		map(3 * MAPS + minute * MB, MB, 3);
		profile = next_minute();
	}
	cr_assert_eq(profile->leaks->len, 1);
	cr_expect_eq(((const struct leak *)profile->leaks->data)->line, 3);
}

Test(slow_leaks, small_objects_are_growth_on_no_line_and_back_no_other)
{
	const struct profile *profile = NULL;
	for (uint64_t minute = 0; minute < 20; minute++) {
		replay.resident_bytes += MB;
		struct claim arena = { .owner = process_frameless_tally(replay.process),
				       .evidence = ARENA };
		owned_memory_claim(replay.process, span_of(3 * MAPS + minute * MB, MB), arena);
		unmap(2 * MAPS + minute * MB, MB);
		map(MAPS + minute * MB, MB, 2);
		profile = next_minute();
		cr_expect_eq(profile->leaks->len, 0);
	}
	cr_expect_eq(profile->unattributed.of[IN_USE_MB], BASE_MB);
	cr_expect_float_eq(profile->growth.mb_per_sec, 1.0 / 60, 1e-5);
	cr_expect(!profile->growth.candidates->len && has_note(profile, "Small objects pile up"));
}

Test(slow_leaks, a_sawtooth_is_not_one_once_a_tooth_has_been_seen)
{
	for (int tooth = 0; tooth < 3; tooth++) {
		for (uint64_t step = 0; step < 20 * 30; step++) {
			map(MAPS + step * STEP_BYTES, STEP_BYTES, 2);
			replay_wait(MINUTE_NS / 30);
			if (step % 30 != 29)
				continue;
			const struct profile *profile = replay_rotate();
			cr_expect_eq(profile->leaks->len, !tooth, "tooth %d, step %d", tooth,
				     (int)step);
			cr_expect_eq(profile->growth.mb_per_sec, 0);
		}
		unmap(MAPS, 20 * 30 * STEP_BYTES);
	}
}

Test(slow_leaks, one_is_found_among_more_lines_than_are_followed)
{
	for (int line = 3; line < MADE_LINES; line++)
		map(MAPS * line, MB, line);
	const struct profile *profile = NULL;
	for (uint64_t minute = 0; minute < 25; minute++) {
		map(MAPS + minute * STEP_BYTES, STEP_BYTES, 2);
		profile = next_minute();
	}
	cr_assert_eq(profile->leaks->len, 1);
	cr_expect_eq(((const struct leak *)profile->leaks->data)->line, 2);
}
