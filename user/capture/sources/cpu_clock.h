/* The time between CPU samples. Unless the user chose it, it grows as the capture goes on. */
#ifndef SCALENE_CAPTURE_SOURCES_CPU_CLOCK_H
#define SCALENE_CAPTURE_SOURCES_CPU_CLOCK_H

#include "capture/context.h"

int64_t cpu_clock_period_ns(struct context *context);
/* How many times the first period that is. */
int64_t cpu_clock_slowing(struct context *context);
/* Counts samples that were taken at this period. */
void cpu_clock_count(struct context *context, uint64_t samples, int64_t period_ns);
/* In this recording. */
uint64_t cpu_clock_samples(struct context *context);
int64_t cpu_clock_sampled_ns(struct context *context);
/* It costs more than its share. A rate that the user gave is kept. */
void cpu_clock_slow_down(struct context *context);

#endif
