#include <criterion/criterion.h>

#include "util/cpu_budget.h"

static const struct cpu_share share = { 100, 50 * NS_PER_MS };

/* Returns the CPU time of a chore that runs whenever it may. */
static int64_t spend_greedily(struct cpu_budget *budget, int64_t from_ns, int64_t for_ns)
{
	int64_t spent_ns = 0;
	for (int64_t time_ns = from_ns; time_ns < from_ns + for_ns; time_ns += NS_PER_MS) {
		if (time_ns < cpu_budget_due_ns(*budget, share))
			continue;
		cpu_budget_spend(budget, share, time_ns, NS_PER_MS);
		spent_ns += NS_PER_MS;
	}
	return spent_ns;
}

Test(cpu_budget, a_chore_gets_its_burst_and_then_its_share)
{
	struct cpu_budget budget = { 0 };
	cr_assert_eq(cpu_budget_left_ns(budget, share, 0), share.burst_ns);
	cr_assert_eq(spend_greedily(&budget, 0, 10 * NS_PER_SEC), 150 * NS_PER_MS);
	cr_assert_eq(spend_greedily(&budget, 10 * NS_PER_SEC, 10 * NS_PER_SEC), 100 * NS_PER_MS);
}

Test(cpu_budget, a_long_rest_saves_only_the_burst)
{
	struct cpu_budget budget = { 0 };
	cpu_budget_spend(&budget, share, NS_PER_SEC, 80 * NS_PER_MS);
	cr_assert_eq(cpu_budget_left_ns(budget, share, NS_PER_SEC), -30 * NS_PER_MS);
	cr_assert_eq(cpu_budget_due_ns(budget, share), 4 * NS_PER_SEC);
	cr_assert_eq(spend_greedily(&budget, 1000 * NS_PER_SEC, 10 * NS_PER_SEC), 150 * NS_PER_MS);
}
