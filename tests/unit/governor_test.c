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
	struct governor governor = governor_start(0.03, BURST_NS, false);
	unsigned windows = 0;
	int64_t spent_ns = trap_time(&governor, 100 * NS_PER_SEC, &windows);
	cr_expect_leq(spent_ns, 3 * NS_PER_SEC + BURST_NS + STEP_NS);
	cr_expect_geq(spent_ns, 2500 * NS_PER_MS);
	cr_expect_gt(windows, 20);
}

Test(governor, a_quiet_hour_saves_up_only_one_burst)
{
	struct governor governor = governor_start(0.03, BURST_NS, false);
	unsigned windows = 0;
	governor_step(&governor, 3600 * NS_PER_SEC, 0);
	cr_expect_lt(trap_time(&governor, NS_PER_SEC / 2, &windows), BURST_NS + 2 * STEP_NS);
}

Test(governor, only_an_unlimited_one_survives_exhaustion)
{
	for (int unlimited = 0; unlimited <= 1; unlimited++) {
		struct governor governor = governor_start(0.03, BURST_NS, unlimited);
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

Test(tariff, building_in_bulk_is_free_only_up_to_an_allowance)
{
	struct allocator_tariff tariff = { 0 };
	int64_t waived_ns = 0;
	for (int step = 0; step < 1000; step++)
		waived_ns += tight_step(0).trap_ns - tariff_price(&tariff, tight_step(4 << 20));
	cr_expect_eq(waived_ns, 500 * NS_PER_MS);
}

Test(tariff, churn_pays_in_full_even_in_batches)
{
	struct allocator_tariff tariff = { 0 };
	cr_expect_eq(tariff_price(&tariff, tight_step(0)), tight_step(0).trap_ns);
	int free_steps = 0;
	for (int step = 0; step < 50; step++)
		free_steps += !tariff_price(&tariff, tight_step(step % 2 ? -(4 << 20) : 4 << 20));
	cr_expect_eq(free_steps, 7);
}
