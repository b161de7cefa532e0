/* Finds the line that waits for a thread or process whose Python frames are all a library's. */
#ifndef SCALENE_CAPTURE_SOURCES_POOL_WORKERS_H
#define SCALENE_CAPTURE_SOURCES_POOL_WORKERS_H

#include "capture/process.h"

/* A tick, a wait or a walk has found the thread here. */
void pool_workers_observe(struct process *process, uint32_t tid, struct tally *tally);

/* For a worker: the tally with its frames inside those of that line. Otherwise NULL. `cpu_ns` is
 * the CPU time that is to be charged. */
struct tally *pool_workers_infer(struct process *process, uint32_t tid, const struct tally *tally,
				 int64_t cpu_ns);

#endif
