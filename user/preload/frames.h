/* The frame walker, run by a thread on its own stack while it allocates. */
#ifndef SCALENE_PRELOAD_FRAMES_H
#define SCALENE_PRELOAD_FRAMES_H

#include "preload/channel.h"
#include "shared.h"

/* Returns false unless the process holds an interpreter whose layout is known for certain. */
bool frames_start(void);
void frames_after_fork(void);

bool frames_thread_has_state(void);
bool frames_interpreter_is_finalizing(void);

/* Sends the event with the current stack. Returns false if it is lost. */
bool frames_send(struct preload_ring *ring, const struct event *event);

/*
 * An interpreter that shuts down frees the states of threads that run without the GIL. One of those
 * may be reading its frames, so a free must call frames_let_walks_end() while this is not 0.
 */
extern INTERNAL atomic_int frames_walks_under_way;
void frames_let_walks_end(void);

#endif
