/*
 * What a process took in earlier intervals and still holds. It is a ledger beside the interval's
 * own, and counts in no figure but IN_USE_MB. Its owners are tallies of the current recording.
 */
#ifndef SCALENE_CAPTURE_SOURCES_EARLIER_MEMORY_H
#define SCALENE_CAPTURE_SOURCES_EARLIER_MEMORY_H

#include "capture/process.h"

/*
 * In its claims, `born_ms` is 0 while a free would have been seen. After that it is the process's
 * age in seconds when there was last reason to believe in the claim. Those of ARENA and HEAP_GROWTH
 * may have no owner.
 */
struct ledger *earlier_memory_ledger(struct process *process);
/* The process's age, for `born_ms`. */
uint32_t earlier_memory_now(const struct process *process);

/* Its place is free, or another block's. */
void earlier_memory_release(struct process *process, struct span span);
/* The same for the block that starts there, if there is one. */
void earlier_memory_free(struct process *process, uint64_t address);
/* The line has been seen to hold a new block of about this size. */
void earlier_memory_note_keeper(struct process *process, const struct claim *claim);

enum missed {
	MISSED_UNMAPS = 1 << 0,
	MISSED_SAMPLED_FREES = 1 << 1, /* the library's ring was full */
};
void earlier_memory_doubt(struct process *process, enum missed missed);

/* A claim of the interval that is ending, as this ledger would have it. */
struct claim earlier_memory_adapt(struct process *process, struct claim claim);
/*
 * Replaces the ledger with an array of struct range, whose owners are of the old recording. It
 * takes over the array. Those with owners must not overlap each other.
 */
void earlier_memory_hand_on(struct process *process, GArray *ranges);

#endif
