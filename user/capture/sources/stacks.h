/* Turns the walker's frames into files, functions and lines. */
#ifndef SCALENE_CAPTURE_SOURCES_STACKS_H
#define SCALENE_CAPTURE_SOURCES_STACKS_H

#include "capture/process.h"
#include "cpython/remote_walk.h"

/* A walk whose frames stacks_resolve() understands. Free it with g_free(). */
struct remote_walk *stacks_open_walk(struct process *process, int memory_fd);
void stacks_add_code(struct process *process, const struct code_part *part);

/* Returns the tally for the thread and the frames of an event. */
struct tally *stacks_resolve(struct process *process, const struct event *event);
/* The same, but a stack that is not whole is not counted among the losses. */
struct tally *stacks_resolve_uncounted(struct process *process, const struct event *event);
/* The same for an EVENT_FOUND_BLOCKED, whose frames must be read from here. `found` gets that
 * walk's own event. */
struct tally *stacks_read_blocked(struct process *process, const struct event *event,
				  struct event *found);
/* Adds the C stack that came before a tick inside the tick's Python frames. */
struct tally *stacks_add_c_frames(struct process *process, uint32_t tid, struct tally *tally);

/* Keeps the code table from growing for ever in a program that keeps compiling. Returns whether
 * that changed the salt. */
bool stacks_forget_old_code(struct process *process);
/* What BPF mixes into the ids of code objects. */
uint32_t stacks_code_salt(struct process *process);
/* Whether any stack has had a frame of an asyncio event loop. */
bool stacks_met_asyncio(struct process *process);

#endif
