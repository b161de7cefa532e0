/* Keeps one of our own chores to a share of a CPU. */
#ifndef SCALENE_UTIL_CPU_BUDGET_H
#define SCALENE_UTIL_CPU_BUDGET_H

#include "util/util.h"

/* One part in so many of a CPU. What goes unused is saved, up to the burst. */
struct cpu_share {
	int64_t parts;
	int64_t burst_ns;
};

/* Starts zeroed, with the whole burst. */
struct cpu_budget {
	int64_t owed_until_ns;
};

/* The CPU time that may be spent now. It is negative while too much has been. */
int64_t cpu_budget_left_ns(struct cpu_budget budget, struct cpu_share share, int64_t time_ns);
/* From when that is no longer negative. */
int64_t cpu_budget_due_ns(struct cpu_budget budget, struct cpu_share share);
void cpu_budget_spend(struct cpu_budget *budget, struct cpu_share share, int64_t time_ns,
		      int64_t cpu_ns);

#endif
