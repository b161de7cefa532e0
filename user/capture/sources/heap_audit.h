/*
 * Finds what makes the C heap grow when the probes were on for only part of the run.
 *
 * While they are off, growth is set off by whichever line is at the high-water mark, most often
 * one that frees all it takes. But the blocks seen while they were on are a sample of all blocks,
 * and the allocator's own headers show which of them are still in use. The growth that the kernel
 * saw is shared among the lines whose blocks survive.
 */
#ifndef SCALENE_CAPTURE_SOURCES_HEAP_AUDIT_H
#define SCALENE_CAPTURE_SOURCES_HEAP_AUDIT_H

#include "capture/process.h"

#define SMALL_OBJECTS_NOTE                                                                         \
	"Small objects pile up, and an attach cannot see which line makes them. A launch can, "    \
	"and "                                                                                     \
	"so can an attach to a service that has our library preloaded."

/* If the heap grew steadily, adds what moves that growth to the lines that caused it. */
void heap_audit(struct process *process, struct corrections *corrections);
/* Takes steady growth in arenas from the lines: each goes to whichever has the most temporaries. */
void heap_audit_arenas(struct process *process, struct profile *remarks,
		       struct corrections *corrections);

#endif
