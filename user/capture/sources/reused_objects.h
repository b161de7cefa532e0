/*
 * A free list hands a dead float, tuple, list or dict to the next line that makes one, and no
 * allocator hears of it. So such a block may be kept by another line than the one that took it.
 */
#ifndef SCALENE_CAPTURE_SOURCES_REUSED_OBJECTS_H
#define SCALENE_CAPTURE_SOURCES_REUSED_OBJECTS_H

#include "capture/process.h"

/* Its type is read later, if it is still there. */
void reused_objects_suspect(struct process *process, struct span block);
/* Whether a free list can hand the block on to another line. */
bool reused_objects_include(const struct claim *claim);
/* Whether all that a line holds may have been handed on. */
bool reused_objects_dominate(double reusable_bytes, double firm_bytes);
/* The set of such lines that drop nearly all that they allocate: what is left is another's. */
GHashTable *reused_objects_passing_lines(struct process *process);

#endif
