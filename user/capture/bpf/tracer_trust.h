/* How far the figures from BPF can be trusted. */
#ifndef SCALENE_CAPTURE_BPF_TRACER_TRUST_H
#define SCALENE_CAPTURE_BPF_TRACER_TRUST_H

#include "capture/bpf/probes.h"

/* `earlier` has the kernel's counts from when the recording began. */
void tracer_trust_describe(const struct kernel *kernel, const struct kernel_counts *earlier,
			   const struct probes *probes, struct profile *profile);

#endif
