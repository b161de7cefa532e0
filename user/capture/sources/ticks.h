/* Time on a CPU. */
#ifndef SCALENE_CAPTURE_SOURCES_TICKS_H
#define SCALENE_CAPTURE_SOURCES_TICKS_H

#include "capture/process.h"

/* Charges time up to the process's clock. `kind` is PYTHON_SEC, NATIVE_SEC or KERNEL_SEC. */
void ticks_add_cpu(struct process *process, struct tally *tally, enum metric kind, int64_t cpu_ns,
		   bool collecting);

#endif
