#include "capture/governor.h"

/*
 * A tight loop that builds or frees something large is soon over, and is what a memory profile is
 * for. Its traps are paid from an allowance of their own, which is never refilled.
 */
#define BULK_ALLOWANCE_NS (500 * NS_PER_MS)
#define BULK_BYTES_PER_EVENT 400
/* A program that keeps turning from building to freeing and back is only churning in batches. */
#define MAX_BULK_TURNS 6
#define LONGEST_STORM_NS NS_PER_SEC

struct governor governor_start(double share, int64_t burst_ns, int64_t window_ns, bool unlimited)
{
	return (struct governor){
		unlimited,   share, burst_ns, MIN(window_ns, burst_ns), .balance_ns = burst_ns,
		.open = true
	};
}

bool governor_step(struct governor *governor, int64_t run_ns, int64_t trap_ns)
{
	if (governor->unlimited)
		return true;
	governor->balance_ns += (int64_t)((double)run_ns * governor->share) - trap_ns;
	governor->balance_ns = MIN(governor->balance_ns, governor->burst_ns);
	if (governor->balance_ns <= 0) {
		governor->open = false;
	} else if (!governor->open && governor->balance_ns >= governor->window_ns) {
		governor->open = true;
	}
	return governor->open;
}

void governor_watch_for_storm(struct governor *governor, int64_t run_ns, int64_t cost_ns,
			      double ceiling)
{
	bool is_above = (double)cost_ns > ceiling * (double)run_ns;
	governor->storm_ns = MAX(governor->storm_ns + (is_above ? run_ns : -run_ns), 0);
	if (governor->storm_ns >= LONGEST_STORM_NS)
		governor_exhaust(governor);
}

void governor_charge(struct governor *governor, int64_t cost_ns)
{
	governor->balance_ns -= cost_ns;
}

void governor_exhaust(struct governor *governor)
{
	governor->balance_ns = MIN(governor->balance_ns, 0);
}

int64_t trap_cost_of_step(struct trap_cost *cost, struct allocator_step step)
{
	/* By CPU time, since on a busy host the program may have had only a part of the step. */
	bool tight_loop = step.trap_ns >= step.cpu_ns / 2 && step.blocks;
	bool bulk = tight_loop && ABS(step.net_bytes) >= BULK_BYTES_PER_EVENT * step.blocks;
	if (bulk && (step.net_bytes < 0) != cost->bulk_is_freeing) {
		cost->bulk_is_freeing = !cost->bulk_is_freeing;
		cost->bulk_turns++;
	}
	cost->burst_is_spent |= !step.open;
	if (bulk && cost->bulk_turns <= MAX_BULK_TURNS) {
		int64_t paid_ns = MIN(step.trap_ns, BULK_ALLOWANCE_NS - cost->bulk_spent_ns);
		cost->bulk_spent_ns += paid_ns;
		return step.trap_ns - paid_ns;
	}
	/* The burst is for seeing a short program whole, which is hopeless in sheer churn. */
	bool churn = !cost->burst_is_spent && step.trap_ns >= step.run_ns * 2 / 3;
	return churn ? 2 * step.trap_ns : step.trap_ns;
}
