/* Turns the walker's frames into files, functions and lines. */
#ifndef SCALENE_CAPTURE_STACKS_H
#define SCALENE_CAPTURE_STACKS_H

#include "capture/image.h"
#include "cpython/remote_walk.h"

/* Stacks that were not read whole. Their figures go to the frames that were, or else outside. */
struct stack_losses {
	uint64_t truncated, unreadable;
};

/* A walk whose frames stacks_resolve() understands. Free it with g_free(). */
struct remote_walk *stacks_open_walk(const struct image *image, int memory_fd);

void stacks_add_code(struct image *image, const struct code_part *part);

/* Returns the tally for the thread and the frames of an event. */
struct tally *stacks_resolve(struct image *image, const struct event *event,
			     struct stack_losses *losses);
/* The same for an EVENT_FOUND_BLOCKED, whose frames must be read from here. */
struct tally *stacks_read_blocked(struct image *image, const struct event *event,
				  struct stack_losses *losses);

/* Unwinds the C stack that comes before a tick, and then adds it inside the tick's Python frames.
 */
void stacks_unwind(struct image *image, const struct c_stack *copy);
struct tally *stacks_add_c_frames(struct image *image, uint32_t tid, struct tally *tally);

/*
 * Keeps the code table from growing for ever in a program that keeps compiling. Returns true if
 * it changed image->config, which must then be published.
 */
bool stacks_forget_old_code(struct image *image);

#endif
