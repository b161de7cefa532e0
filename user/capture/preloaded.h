/* What is known of the preloaded library, in a launch and in each of its processes. */
#ifndef SCALENE_CAPTURE_PRELOADED_H
#define SCALENE_CAPTURE_PRELOADED_H

#include "capture/process.h"
#include "preload/protocol.h"

struct preloaded_launch {
	bool is_wanted;
	bool was_heard; /* from any process */
};

struct preloaded_process {
	bool is_heard;     /* its blocks and mappings come from the library, and not from BPF */
	bool is_by_probes; /* and not in a ring; it may then be another allocator with otel_memory
			    */
	enum object_view object_view;
	int64_t ring_bytes; /* of its shared memory, which are ours */
};

/* In this recording. */
struct preloaded_losses {
	uint64_t events, untracked_blocks;
	uint64_t processes; /* that had gone before they were found */
};

const struct preloaded_launch *preloaded_launch(struct context *context);
const struct preloaded_process *preloaded_process(struct process *process);
const struct preloaded_losses *preloaded_losses(struct context *context);
/* Whether it is heard, or has the library and is too young to have been. */
bool preloaded_is_expected(struct process *process, int64_t time_ns);

void preloaded_want(struct context *context);
void preloaded_hear(struct process *process, enum object_view view, int64_t ring_bytes);
void preloaded_hear_probes(struct process *process);
void preloaded_add_losses(struct context *context, struct preloaded_losses more);

#endif
