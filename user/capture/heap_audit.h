/*
 * Finds what makes the C heap grow when the probes were on for only part of the run.
 *
 * While they are off, growth is set off by whichever line is at the high-water mark, most often
 * one that frees all it takes. But the blocks seen while they were on are a sample of all blocks,
 * and the allocator's own headers show which of them are still in use. The growth that the kernel
 * saw is shared among the lines whose blocks survive.
 */
#ifndef SCALENE_CAPTURE_HEAP_AUDIT_H
#define SCALENE_CAPTURE_HEAP_AUDIT_H

#include "profile/holding.h"
#include "profile/ledger.h"

struct image;
struct tally;
struct heap_audit;

struct heap_audit *heap_audit_create(void);
void heap_audit_destroy(struct heap_audit *audit);

/* The heap's true extent. Times count from the start of the run. */
void heap_audit_grow(struct heap_audit *audit, struct span span, int64_t time_ns);
void heap_audit_shrink(struct heap_audit *audit, struct span span, int64_t time_ns);

/* Notes a touch of reserved memory. Returns whether that is one of glibc's heaps for threads. */
bool heap_audit_touch(struct image *image, uint64_t address, int64_t time_ns);

/* Notes that a line frees or loses old blocks of this size. `tally` may be NULL. */
void heap_audit_blame_free(const struct tally *tally, uint64_t chunk_bytes);
/* A free that we saw, of a block that we did not; and a block that we saw, found to be gone. */
void heap_audit_unknown_free(struct heap_audit *audit, uint64_t chunk_bytes);
void heap_audit_unseen_death(struct heap_audit *audit, uint64_t chunk_bytes, uint64_t bytes);

/* Re-reads a bounded number of blocks from earlier windows, and releases those that are free. */
void heap_audit_check_blocks(struct image *image);

/*
 * If the heap grew steadily, moves that growth to the lines that caused it. Unless this is `final`,
 * as when the image ends, it changes only what recording_roll_back() restores.
 */
void heap_audit_conclude(struct image *image, bool final);

#endif
