/* The frame walker run from user space, for what BPF cannot see. */
#ifndef SCALENE_CPYTHON_REMOTE_WALK_H
#define SCALENE_CPYTHON_REMOTE_WALK_H

#include "cpython/code_table.h"
#include "walk_state.h"

struct remote_walk {
	struct walk walk;
	int memory_fd;
	struct code_table *codes; /* receives the code objects met on the way */
};

struct remote_walk *remote_walk_create(const struct py_layout *layout, uint64_t salt, int memory_fd,
				       struct code_table *codes);

/* Returns an event with the frames after it, valid until the next call. The thread should be still.
 */
const struct event *remote_walk_thread(struct remote_walk *remote, uint64_t thread_pointer);

/*
 * Returns a table from thread ids to thread states. Putting a thread's entry in walk.tstate
 * spares remote_walk_thread() a search, which over many threads would take quadratic time.
 */
GHashTable *remote_walk_thread_states(struct remote_walk *remote);

/* The same for frames that are not linked to each other, given outermost first. */
struct event *remote_walk_frames(struct remote_walk *remote, const uint64_t *frames,
				 unsigned count);

/* Reads the code object that BPF gave this id but could not read: BPF cannot fault pages in. */
void remote_walk_code(struct remote_walk *remote, uint64_t address, uint64_t id);

#endif
