/* The frame walker run from user space, for what BPF cannot see. */
#ifndef SCALENE_CPYTHON_REMOTE_WALK_H
#define SCALENE_CPYTHON_REMOTE_WALK_H

#include "cpython/code_table.h"
#include "target/elf/libc.h"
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
/* For one that may be running. `root` is the id of its outermost code, as last seen, or 0. */
const struct event *remote_walk_running_thread(struct remote_walk *remote, uint64_t thread_pointer,
					       uint64_t *root);
/* As remote_walk_thread(), and it gives the address of each frame. */
const struct event *remote_walk_thread_addresses(struct remote_walk *remote,
						 uint64_t thread_pointer,
						 uint64_t addresses[MAX_FRAMES]);

/*
 * Returns a table from thread ids to thread states. Putting a thread's entry in walk.tstate
 * spares remote_walk_thread() a search, which over many threads would take quadratic time.
 */
GHashTable *remote_walk_thread_states(struct remote_walk *remote);

struct python_thread {
	uint64_t pthread, tstate;
};
/*
 * The interpreter knows its threads as pthreads, and the kernel by their ids. Returns a table from
 * ids, as the target's PID namespace counts them, to struct python_thread.
 */
GHashTable *remote_walk_python_threads(struct remote_walk *remote, const struct libc *libc);

/* Walks frames that are not linked to each other, given outermost first. */
struct event *remote_walk_frames(struct remote_walk *remote, const uint64_t *frames,
				 unsigned count);

/* Reads the code object that BPF gave this id but could not read: BPF cannot fault pages in. */
void remote_walk_code(struct remote_walk *remote, uint64_t address, uint64_t id);

#endif
