/* One look at one process: what its readers share. */
#ifndef SCALENE_DUMP_LOOK_H
#define SCALENE_DUMP_LOOK_H

#include "cpython/remote_walk.h"
#include "dump/model.h"
#include "dump/options.h"

struct look {
	const struct dump_options *options;
	struct runtime_finder *finder;
	const struct runtime *runtime;
	struct object_reader reader;
	struct remote_walk *remote;
	struct dump_process *process; /* the result, which is the caller's */
	int64_t deadline_ns;
	size_t text_bytes; /* that its frames will take to print */
};

struct look *look_create(const struct dump_options *options, struct runtime_finder *finder,
			 const struct runtime *runtime, int memory_fd,
			 struct dump_process *process);
void look_destroy(struct look *look);

/* Counts bytes of the result against its room. */
void look_charge(struct look *look, size_t bytes);
/* Whether the time or the room for one process is used up. If so, the dump gets a note. */
bool look_is_spent(struct look *look);

/* Appends a frame, given the walker's word for it. Returns false if its code was unreadable. */
bool look_add_frame(struct look *look, struct dump_stack *stack, uint64_t word, uint64_t address);

#endif
