/* Watches each new program for an interpreter. */
#ifndef SCALENE_CAPTURE_SEARCH_H
#define SCALENE_CAPTURE_SEARCH_H

#include "capture/processes.h"

/* After this long, whatever the dynamic loader has not done it never will. */
#define LOADER_PATIENCE_NS (2 * NS_PER_SEC)

/* Searches the processes that are due, and returns the first that has one; or NULL. */
struct process *search_step(struct processes *processes, struct runtime *runtime);
/* When the next is due, or INT64_MAX. */
int64_t search_next_ns(const struct processes *processes);
void search_skip(struct process *process);

/* Why the first interpreter that is not supported was refused, or NULL. */
const char *search_first_refusal(struct context *context);
/* For a new recording: notes each process that was refused, and still lives. */
void search_note_refusals(const struct processes *processes);

#endif
