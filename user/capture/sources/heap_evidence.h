/*
 * What the allocator's later probe windows have shown, for the heap audit.
 *
 * A freed block whose place is taken by one of the same size still looks alive, as in a sliding
 * window. In a steady state as many blocks die unseen as are born unseen, so the excess of unknown
 * frees over deaths found is how much is such stale blocks.
 */
#ifndef SCALENE_CAPTURE_SOURCES_HEAP_EVIDENCE_H
#define SCALENE_CAPTURE_SOURCES_HEAP_EVIDENCE_H

#include "capture/process.h"

/* Tables from the size of a chunk to a number of bytes, which may be negative. */
double bytes_of_size(GHashTable *table, uint64_t chunk_bytes);
void add_by_size(GHashTable *table, uint64_t chunk_bytes, int64_t bytes);

/* Sizes that are about the same have one class. */
unsigned heap_evidence_class(uint64_t chunk_bytes);

/* A free that we saw, of a block that we did not; and a block that we saw, found to be gone. */
void heap_evidence_unknown_free(struct process *process, uint64_t chunk_bytes);
void heap_evidence_unseen_death(struct process *process, uint64_t chunk_bytes, uint64_t bytes);
double heap_evidence_stale_bytes(struct process *process, uint64_t chunk_bytes);

/* What is known of a line holds for all processes. `line` may be NULL. */
void heap_evidence_add_block(struct context *context, const struct recorded_line *line,
			     uint64_t bytes);
double heap_evidence_allocated_bytes(struct context *context, const struct recorded_line *line);
/* The line frees or loses old blocks of about this size. */
void heap_evidence_add_free(struct context *context, const struct recorded_line *line,
			    uint64_t chunk_bytes);
bool heap_evidence_frees(struct context *context, const struct recorded_line *line,
			 uint64_t chunk_bytes);

/* A block that the probes saw has come or gone. */
void heap_evidence_hold(struct process *process, struct tally *tally, uint64_t chunk_bytes,
			int64_t change);
/* Returns a tally of the one line that keeps, or if it `may_free` takes, blocks of about this size.
 */
struct tally *heap_evidence_keeper(struct process *process, uint64_t chunk_bytes, bool may_free);

#endif
