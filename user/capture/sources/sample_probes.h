/* Sampled blocks that come by an allocator's otel_memory probes, and not in a launch's ring. */
#ifndef SCALENE_CAPTURE_SOURCES_SAMPLE_PROBES_H
#define SCALENE_CAPTURE_SOURCES_SAMPLE_PROBES_H

#include "capture/process.h"

/* In a claim's window. */
#define SAMPLED_BY_PROBES UINT16_MAX

/* Call it for each sampled block and end. Returns false if it makes no sense. */
bool sample_probes_admit(struct process *process, const struct event *event);

#endif
