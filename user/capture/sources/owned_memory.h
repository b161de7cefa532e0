/* Keeps a process's ledger, and the recording in step with it. */
#ifndef SCALENE_CAPTURE_SOURCES_OWNED_MEMORY_H
#define SCALENE_CAPTURE_SOURCES_OWNED_MEMORY_H

#include "capture/process.h"

struct ledger *owned_memory_ledger(struct process *process);
/* The part of it that is in pymalloc's arenas. */
const struct holding *owned_memory_arenas(struct process *process);

/* The whole pages of span_of(). */
struct span pages_of(uint64_t address, uint64_t size);

/* As the ledger's own, for what a call has shown. They also end the claims of earlier intervals. */
bool owned_memory_claim(struct process *process, struct span span, struct claim claim);
uint64_t owned_memory_release(struct process *process, struct span span, enum ledger_cause cause);
/* Releases only what is there on the evidence of PAGES. */
void owned_memory_release_pages(struct process *process, struct span span);
/* Re-reads a bounded number of blocks from earlier windows, and releases those that are free. */
void owned_memory_check_blocks(struct process *process);
/* Releases what the process has unmapped unseen. */
void owned_memory_check_mappings(struct process *process);

#endif
