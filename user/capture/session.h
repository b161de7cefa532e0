/* The inside of a capture, shared by the files of this directory that make it up. */
#ifndef SCALENE_CAPTURE_SESSION_H
#define SCALENE_CAPTURE_SESSION_H

#include "capture/capture.h"
#include "capture/gpu.h"
#include "capture/probes.h"
#include "capture/stacks.h"

struct capture {
	const struct capture_options *options;
	int64_t period_ns;
	struct kernel *kernel;
	struct probes *probes;
	struct gpu *gpu;
	struct runtime_finder *finder;
	GHashTable *images; /* id -> struct image */
	struct recording *recording;
	struct profile *profile; /* gathers the environment and notes until the end */

	int64_t last_end_ns; /* of the Python process that ended last */
	int64_t next_tidying_ns;
	int64_t next_awaits_ns;
	GRand *random;
	bool sampled_tasks; /* there were too many to read them all */
	GError *refusal;    /* why the first unsupported interpreter was */
	bool touch_only;    /* some allocator could be seen only by its page faults */
	struct stack_losses stack_losses;
	uint64_t untracked_blocks;
};

/* processes.c: which processes are followed, and which of them run Python. */
struct image *processes_add(struct capture *capture, uint32_t id, pid_t pid);
void processes_begin_python(struct capture *capture, struct image *image,
			    const struct runtime *runtime);
void processes_on_lifecycle(struct capture *capture, const struct event *event);
/* Looks for interpreters that are due. Returns when the next one is, or INT64_MAX. */
int64_t processes_search(struct capture *capture);
void processes_sample_awaits(struct capture *capture);
void processes_tidy(struct capture *capture);
void processes_end_all(struct capture *capture, int64_t time_ns);

/* events.c */
void events_handle(void *context, const void *record, size_t size);

/* describe.c: the parts of a profile that are not figures. */
void describe_host(struct capture *capture);
void describe_interpreter(struct capture *capture, const struct image *image);
void describe_coverage(struct capture *capture);
void describe_trust(struct capture *capture);

#endif
