#include "capture/governor.h"

/* Attaching and detaching disturb the target too, so a window must be worth opening. */
#define REOPEN_AT_NS (30 * NS_PER_MS)
#define REOPEN_COST_NS (2 * NS_PER_MS)

struct governor governor_start(double share, int64_t burst_ns, bool unlimited)
{
	return (struct governor){ unlimited, share, burst_ns, burst_ns, true };
}

bool governor_step(struct governor *governor, int64_t run_ns, int64_t trap_ns)
{
	if (governor->unlimited)
		return true;
	governor->balance_ns += (int64_t)((double)run_ns * governor->share) - trap_ns;
	governor->balance_ns = MIN(governor->balance_ns, governor->burst_ns);
	if (governor->balance_ns <= 0) {
		governor->open = false;
	} else if (!governor->open &&
		   governor->balance_ns >= MIN(REOPEN_AT_NS, governor->burst_ns)) {
		governor->open = true;
		governor->balance_ns -= REOPEN_COST_NS;
	}
	return governor->open;
}

void governor_exhaust(struct governor *governor)
{
	governor->balance_ns = MIN(governor->balance_ns, 0);
}
