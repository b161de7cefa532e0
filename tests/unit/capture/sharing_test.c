#include "replay.h"

#include <unistd.h>

#define MAPS (UINT64_C(1) << 40)

TestSuite(sharing, .init = replay_start, .fini = replay_stop);

static void fault(enum event_kind kind, uint64_t mb, int line)
{
	for (uint64_t at = 0; at < mb * MB; at += (uint64_t)PAGES_PER_SAMPLE * getpagesize())
		replay_memory(kind, MAPS * line + at, 0, AT(line));
	replay_wait(10 * NS_PER_MS);
}

static void exit_of(struct process *process)
{
	struct process *current = replay.process;
	replay.process = process;
	replay_exit();
	replay.process = current;
}

Test(sharing, a_childs_copies_add_to_the_block_and_end_with_the_child)
{
	struct process *parent = replay.process;
	replay_memory(EVENT_MAP, MAPS * 3, 8 * MB, AT(2));
	replay.process = replay_fork();
	fault(EVENT_COPIED_PAGE, 4, 3);
	replay_exit();
	replay.process = parent;
	const struct profile *profile = replay_finish();
	expect_figure(profile, 3, COPY_ON_WRITE_MB, 4);
	expect_figure(profile, 3, AT_PEAK_MB, 4);
	expect_figure(profile, 3, HELD_MB, 0);
	cr_expect_eq(profile->totals.of[PEAK_MB], 12);
}

Test(sharing, a_child_that_outlives_the_capture_still_holds_its_copies)
{
	replay.process = replay_fork();
	fault(EVENT_COPIED_PAGE, 4, 3);
	expect_figure(replay_finish(), 3, HELD_MB, 4);
}

Test(sharing, a_parents_copies_end_with_the_last_child_that_has_the_originals)
{
	replay_memory(EVENT_MAP, MAPS * 3, 8 * MB, AT(2));
	struct process *first = replay_fork();
	struct process *second = replay_fork();
	fault(EVENT_COPIED_PAGE, 4, 3);
	struct process *late = replay_fork();
	fault(EVENT_COPIED_PAGE, 2, 4);
	exit_of(first);
	expect_figure(replay_snapshot(), 3, HELD_MB, 4);
	exit_of(second);
	expect_figure(replay_snapshot(), 3, HELD_MB, 0);
	expect_figure(replay_snapshot(), 4, HELD_MB, 2);
	exit_of(late);
	const struct profile *profile = replay_finish();
	expect_figure(profile, 4, HELD_MB, 0);
	expect_figure(profile, 2, HELD_MB, 8);
}

Test(sharing, a_child_may_outlive_its_parent)
{
	struct process *child = replay_fork();
	replay_exit();
	replay.process = child;
	replay_wait(NS_PER_SEC);
	fault(EVENT_COPIED_PAGE, 1, 3);
	replay_exit();
	expect_figure(replay_finish(), 3, PEAK_MB, 1);
}

Test(sharing, shared_memory_is_held_until_it_is_unmapped)
{
	fault(EVENT_SHARED_PAGE, 6, 2);
	replay_memory(EVENT_UNMAP, MAPS * 2, 2 * MB, NULL);
	replay_exit();
	const struct profile *profile = replay_finish();
	expect_figure(profile, 2, SHARED_MB, 6);
	expect_figure(profile, 2, HELD_MB, 4);
}
