#include <criterion/criterion.h>

#include "capture/governor.h"

#define STEP_NS (8 * NS_PER_MS)
#define BURST_NS (150 * NS_PER_MS)

/* Runs a program whose traps take 90% of the time while probed. Returns their total. */
static int64_t trap_time(struct governor *governor, int64_t run_ns, unsigned *windows)
{
	int64_t total_ns = 0;
	for (int64_t at = 0; at < run_ns; at += STEP_NS) {
		bool was_open = governor->open;
		int64_t trap_ns = was_open ? STEP_NS * 9 / 10 : 0;
		total_ns += trap_ns;
		*windows += governor_step(governor, STEP_NS, trap_ns) && !was_open;
	}
	return total_ns;
}

Test(governor, holds_the_budget_and_uses_most_of_it)
{
	struct governor governor = governor_start(0.03, BURST_NS, 30 * NS_PER_MS, false);
	unsigned windows = 0;
	int64_t spent_ns = trap_time(&governor, 100 * NS_PER_SEC, &windows);
	cr_expect_leq(spent_ns, 3 * NS_PER_SEC + BURST_NS + STEP_NS);
	cr_expect_geq(spent_ns, 2500 * NS_PER_MS);
	cr_expect_gt(windows, 20);
}

Test(governor, a_quiet_hour_saves_up_only_one_burst)
{
	struct governor governor = governor_start(0.03, BURST_NS, 30 * NS_PER_MS, false);
	unsigned windows = 0;
	governor_step(&governor, 3600 * NS_PER_SEC, 0);
	cr_expect_lt(trap_time(&governor, NS_PER_SEC / 2, &windows), BURST_NS + 2 * STEP_NS);
}

/* Returns how long it stays open at a cost of one part in `parts`, against a ceiling of 3%. */
static int64_t open_time(struct governor *governor, int64_t parts, int64_t most_ns)
{
	int64_t at = 0;
	for (; governor->open && at < most_ns; at += STEP_NS) {
		governor_watch_for_storm(governor, STEP_NS, STEP_NS / parts, 0.03);
		governor_step(governor, STEP_NS, STEP_NS / parts);
	}
	return at;
}

Test(governor, only_a_lasting_storm_forfeits_the_burst)
{
	struct governor start = governor_start(0.005, BURST_NS, 30 * NS_PER_MS, false);
	struct governor stormy = start, mild = start, gusty = start;
	cr_expect_leq(open_time(&stormy, 20, 60 * NS_PER_SEC), NS_PER_SEC + STEP_NS);
	cr_expect_geq(open_time(&mild, 50, 60 * NS_PER_SEC), 9 * NS_PER_SEC);
	for (int gust = 0; gust < 3; gust++) {
		open_time(&gusty, 20, NS_PER_SEC * 3 / 4);
		open_time(&gusty, 1000, NS_PER_SEC);
	}
	cr_expect(gusty.open);
}

Test(governor, only_an_unlimited_one_survives_exhaustion)
{
	for (int unlimited = 0; unlimited <= 1; unlimited++) {
		struct governor governor =
			governor_start(0.03, BURST_NS, 30 * NS_PER_MS, unlimited);
		governor_exhaust(&governor);
		cr_expect_eq(governor_step(&governor, 0, 0), unlimited);
	}
}

static struct allocator_step tight_step(int64_t net_bytes)
{
	return (struct allocator_step){ .run_ns = 40 * NS_PER_MS,
					.trap_ns = 8 * NS_PER_MS,
					.cpu_ns = 2 * NS_PER_MS,
					.blocks = 1000,
					.net_bytes = net_bytes,
					.open = true };
}

Test(trap_cost, building_in_bulk_is_free_only_up_to_an_allowance)
{
	struct trap_cost cost = { 0 };
	int64_t waived_ns = 0;
	for (int step = 0; step < 1000; step++)
		waived_ns += tight_step(0).trap_ns - trap_cost_of_step(&cost, tight_step(4 << 20));
	cr_expect_eq(waived_ns, 500 * NS_PER_MS);
}

Test(trap_cost, churn_pays_in_full_even_in_batches)
{
	struct trap_cost cost = { 0 };
	cr_expect_eq(trap_cost_of_step(&cost, tight_step(0)), tight_step(0).trap_ns);
	int free_steps = 0;
	for (int step = 0; step < 50; step++)
		free_steps +=
			!trap_cost_of_step(&cost, tight_step(step % 2 ? -(4 << 20) : 4 << 20));
	cr_expect_eq(free_steps, 7);
}
