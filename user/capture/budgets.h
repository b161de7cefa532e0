/* How --overhead is divided. The parts add up to 1. */
#ifndef SCALENE_CAPTURE_BUDGETS_H
#define SCALENE_CAPTURE_BUDGETS_H

#include "capture/options.h"

#define PART_FOR_CLOCK 0.1
#define PART_FOR_SWITCHES 0.08
#define PART_FOR_FAULTS 0.08
#define PART_FOR_CALLS 0.22
#define PART_FOR_WRAPPERS 0.1
#define PART_FOR_ALLOCATIONS 0.26
#define PART_FOR_LARGE_REQUESTS 0.06
#define PART_FOR_COPIES 0.05
#define PART_FOR_COLLECTOR 0.04
#define PART_FOR_IMPORTS 0.01

#define FULL_BURSTS_SHARE (USUAL_OVERHEAD_PERCENT / 100.0)

/* Whoever asks for less than the usual overhead wants it from the start. */
static inline int64_t budget_burst_ns(int64_t full_ns, double overhead_share)
{
	return (int64_t)((double)full_ns * MIN(overhead_share / FULL_BURSTS_SHARE, 1));
}

#endif
