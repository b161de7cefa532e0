#include "util/cpu_budget.h"

int64_t cpu_budget_left_ns(struct cpu_budget budget, struct cpu_share share, int64_t time_ns)
{
	return MIN((time_ns - cpu_budget_due_ns(budget, share)) / share.parts, share.burst_ns);
}

int64_t cpu_budget_due_ns(struct cpu_budget budget, struct cpu_share share)
{
	return budget.owed_until_ns - share.burst_ns * share.parts;
}

void cpu_budget_spend(struct cpu_budget *budget, struct cpu_share share, int64_t time_ns,
		      int64_t cpu_ns)
{
	budget->owed_until_ns = MAX(budget->owed_until_ns, time_ns) + cpu_ns * share.parts;
}
