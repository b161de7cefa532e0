/* The true extent of a process's C heap, whoever it is charged to. */
#ifndef SCALENE_CAPTURE_SOURCES_HEAP_EXTENT_H
#define SCALENE_CAPTURE_SOURCES_HEAP_EXTENT_H

#include "capture/process.h"

/* These happen at the time of the event in hand. */
void heap_extent_grow(struct process *process, struct span span);
void heap_extent_shrink(struct process *process, struct span span);
/* Notes a touch of reserved memory. Returns whether that is one of glibc's heaps for threads. */
bool heap_extent_touch(struct process *process, uint64_t address);

/* Calls that map memory are being missed. */
void heap_extent_fall_behind(struct process *process);
/* Whether they were since the last question. A move of the break then includes others' moves. */
bool heap_extent_was_behind(struct process *process);
/* Reads how far the heaps that were seen to grow have come meanwhile. */
void heap_extent_catch_up(struct process *process);

const struct holding *heap_extent_size(struct process *process);

/* What had grown in earlier intervals. Its ranges have the process as their owner. */
const struct ledger *heap_extent_earlier(struct process *process);
/* Adds this interval's growth to that. */
void heap_extent_hand_on(struct process *process);

/* What has grown is watched, and so is the place of a block that was freed unseen. */
void heap_extent_watch(struct process *process, struct span span);
/* The first watched part that ends after an address, or an empty span. */
struct span heap_extent_next(struct process *process, uint64_t address);
/* Takes an aligned piece with a newly watched part. Returns false if there is none. */
bool heap_extent_take_fresh(struct process *process, uint64_t piece_bytes, uint64_t *start);

#endif
