#include "replay.h"

#include "capture/sources/owned_memory.h"

#define MAPS (UINT64_C(1) << 40)
/* mappings_parse() keeps only what is executable. */
#define PRIVATE "10000000000-f0000000000 rwxp 00000000 00:00 0\n"
#define SHARED "10000000000-f0000000000 rwxs 00000000 00:01 7 /dev/zero (deleted)\n"

static void map_as(const char *maps)
{
	g_array_unref(replay.mappings);
	replay.mappings = mappings_parse(maps);
}

static void pass_time(void)
{
	for (int i = 0; i < 3; i++)
		replay_wait(100 * NS_PER_MS);
}

static void start(void)
{
	replay_start();
	map_as(PRIVATE);
	replay.resident_bytes = 10 * MB;
	pass_time();
	replay_rotate();
	pass_time();
}

TestSuite(untouched, .init = start, .fini = replay_stop);

static void take(int64_t mb, int line)
{
	replay.absent_bytes = mb << 20;
	replay_memory(EVENT_MAP, MAPS * line, mb * MB, AT(line));
}

static void touch(int64_t mb)
{
	replay.absent_bytes -= mb << 20;
	replay.resident_bytes += mb << 20;
	replay.faults += mb * 256;
}

static void give_back(int64_t mb, int line)
{
	replay_memory(EVENT_UNMAP, MAPS * line, mb * MB, NULL);
}

Test(untouched, is_what_the_last_look_found)
{
	take(500, 2);
	pass_time();
	expect_figure(replay_snapshot(), 2, UNTOUCHED_MB, 500);
	touch(100);
	pass_time();
	const struct profile *profile = replay_finish();
	expect_figure(profile, 2, UNTOUCHED_MB, 400);
	expect_figure(profile, 2, PEAK_MB, 500);
	cr_expect_eq(profile->totals.of[UNTOUCHED_MB], 400);
}

Test(untouched, loses_what_the_process_gained_after_that)
{
	take(500, 2);
	pass_time();
	touch(300);
	replay_memory(EVENT_TOUCH, MAPS, 0, AT(3));
	give_back(500, 2);
	expect_figure(replay_finish(), 2, UNTOUCHED_MB, 200);
}

/* As the preloaded library tells of it: with no count of what is resident. */
static void free_between_polls(void)
{
	replay.now_ns += 10 * NS_PER_MS;
	process_set_clock(replay.process, replay.now_ns);
	ledger_release(owned_memory_ledger(replay.process), (struct span){ 0, UINT64_MAX });
}

Test(untouched, is_not_claimed_of_a_block_that_was_filled_and_freed_between_polls)
{
	take(100, 2);
	pass_time();
	replay.faults += 50;
	free_between_polls();
	expect_figure(replay_finish(), 2, UNTOUCHED_MB, 0);
}

Test(untouched, is_kept_if_there_were_no_faults_before_the_free)
{
	take(100, 2);
	pass_time();
	free_between_polls();
	expect_figure(replay_finish(), 2, UNTOUCHED_MB, 100);
}

Test(untouched, takes_no_look_for_evidence_that_came_after_the_free)
{
	take(100, 2);
	int64_t freed_ns = replay.now_ns + 20 * NS_PER_MS;
	replay.faults += 25600;
	replay_wait(30 * NS_PER_MS);
	replay_send((struct event){ .kind = EVENT_UNMAP,
				    .time_ns = freed_ns,
				    .memory = { .address = MAPS * 2, .size = 100 * MB } },
		    NULL);
	expect_figure(replay_finish(), 2, UNTOUCHED_MB, 0);
}

Test(untouched, needs_no_look_at_a_block_far_larger_than_its_process)
{
	take(5000, 2);
	replay.now_ns += NS_PER_MS;
	replay_exit();
	cr_expect_float_eq(figure_at(replay_finish(), 2, UNTOUCHED_MB), 4970, 2);
}

Test(untouched, is_not_claimed_of_shared_memory)
{
	map_as(SHARED);
	take(500, 2);
	pass_time();
	expect_figure(replay_finish(), 2, UNTOUCHED_MB, 0);
}

Test(untouched, does_not_hide_what_the_line_touched_later)
{
	take(500, 2);
	pass_time();
	give_back(500, 2);
	take(100, 2);
	touch(100);
	pass_time();
	expect_figure(replay_finish(), 2, UNTOUCHED_MB, 400);
}

Test(untouched, is_no_part_of_a_peak_that_came_before_the_block)
{
	take(100, 2);
	replay.now_ns += 20 * NS_PER_MS;
	touch(100);
	give_back(100, 2);
	replay.resident_bytes -= 100 * MB;
	pass_time();
	take(50, 3);
	pass_time();
	const struct profile *profile = replay_finish();
	expect_figure(profile, 3, UNTOUCHED_MB, 50);
	cr_expect_eq(profile->totals.of[UNTOUCHED_MB], 0);
}

Test(untouched, follows_a_mapping_that_is_trimmed)
{
	take(100, 2);
	give_back(2, 2);
	pass_time();
	expect_figure(replay_finish(), 2, UNTOUCHED_MB, 98);
}

Test(untouched, does_not_hide_unattributed_memory)
{
	recording_count_unattributed(replay.process->context->recording);
	take(500, 2);
	pass_time();
	pass_time();
	replay.resident_bytes += 60 * MB;
	replay.faults++;
	pass_time();
	const struct profile *profile = replay_finish();
	cr_expect_eq(profile->unattributed.of[HELD_MB], 60);
	cr_expect_eq(profile->totals.of[UNTOUCHED_MB], 500);
}

Test(untouched, in_a_sum_of_profiles_leaves_the_most_that_any_touched)
{
	struct figures sum = { .of = { [PEAK_MB] = 500, [UNTOUCHED_MB] = 490 } };
	figures_merge(&sum, &(struct figures){ .of[PEAK_MB] = 100 }, (struct merge_terms){ 0 });
	cr_expect_eq(sum.of[UNTOUCHED_MB], 400);
}
