#include "replay.h"

#define MAPS (UINT64_C(1) << 40)
#define START_MB 10

static void poll_at(int64_t grown_mb)
{
	replay.resident_bytes = (START_MB + grown_mb) << 20;
	for (int i = 0; i < 3; i++)
		replay_wait(100 * NS_PER_MS);
}

static void start(void)
{
	replay_start();
	poll_at(0);
	replay_rotate();
	recording_count_unattributed(replay.process->context->recording);
}

TestSuite(unattributed, .init = start, .fini = replay_stop);

static void take(int64_t mb, int line)
{
	replay_memory(EVENT_MAP, MAPS * line, mb * MB, AT(line));
}

static void give_back(int64_t mb, int line)
{
	replay_memory(EVENT_UNMAP, MAPS * line, mb * MB, NULL);
}

static void expect_mb(const struct profile *profile, double peak, double at_peak, double held)
{
	const double *of = profile->unattributed.of;
	cr_expect(of[PEAK_MB] == peak && of[AT_PEAK_MB] == at_peak && of[HELD_MB] == held,
		  "it has %g, %g and %g", of[PEAK_MB], of[AT_PEAK_MB], of[HELD_MB]);
}

Test(unattributed, adds_up_with_the_lines)
{
	take(100, 2);
	poll_at(130);
	give_back(100, 2);
	poll_at(30);
	take(20, 3);
	poll_at(90);
	replay_exit();
	const struct profile *profile = replay_finish();
	expect_mb(profile, 70, 30, 70);
	expect_figure(profile, 2, AT_PEAK_MB, 100);
	cr_expect_eq(profile->totals.of[PEAK_MB], 130);
	cr_expect_eq(profile->totals.of[AT_PEAK_MB], 130);
	cr_expect_eq(profile->totals.of[HELD_MB], 90);
}

Test(unattributed, is_counted_only_when_asked_for)
{
	replay_rotate();
	poll_at(50);
	expect_mb(replay_finish(), 0, 0, 0);
}

Test(unattributed, leaves_out_what_an_allocator_keeps)
{
	take(100, 2);
	poll_at(100);
	give_back(100, 2);
	poll_at(100);
	poll_at(105);
	expect_mb(replay_finish(), 5, 0, 5);
}

Test(unattributed, leaves_out_a_block_that_is_heard_of_after_the_poll)
{
	replay.resident_bytes += 100 * MB;
	replay_wait(NS_PER_SEC);
	take(100, 2);
	poll_at(100);
	const struct profile *profile = replay_finish();
	expect_mb(profile, 0, 0, 0);
	expect_figure(profile, 2, AT_PEAK_MB, 100);
}

Test(unattributed, comes_back_after_a_block_that_hid_it)
{
	poll_at(40);
	take(500, 2);
	poll_at(40);
	give_back(500, 2);
	poll_at(40);
	cr_expect_eq(replay_finish()->unattributed.of[HELD_MB], 40);
}

Test(unattributed, leaves_out_what_came_while_the_capture_was_off)
{
	poll_at(10);
	replay_switch(false);
	poll_at(200);
	replay_switch(true);
	poll_at(200);
	poll_at(205);
	expect_mb(replay_finish(), 15, 15, 15);
}

Test(unattributed, grows_on_no_line)
{
	take(20, 2);
	for (int64_t mb = 20; mb < 80; mb += 3)
		poll_at(mb);
	const struct profile *profile = replay_finish();
	cr_expect_float_eq(profile->growth.mb_per_sec, 10, 1);
	cr_expect(profile_growth_is_unattributed(profile));
	cr_expect_eq(profile->leaks->len, 0);
}

Test(unattributed, is_no_second_finding_beside_the_leak_that_brings_it)
{
	for (int64_t i = 1; i <= 20; i++) {
		replay_memory(EVENT_MAP, MAPS + i * 8 * MB, 8 * MB, AT(2));
		poll_at(i * 9);
	}
	const struct profile *profile = replay_finish();
	cr_expect_eq(profile->leaks->len, 1);
	cr_expect_eq(profile->unattributed.of[HELD_MB], 20);
	cr_expect_eq(profile->growth.mb_per_sec, 0);
}
