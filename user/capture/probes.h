/*
 * Keeps the uprobes of all images attached or detached as the governors say. Links are made and
 * closed on other threads, because either can take longer than the ring buffer lasts.
 */
#ifndef SCALENE_CAPTURE_PROBES_H
#define SCALENE_CAPTURE_PROBES_H

#include "capture/image.h"
#include "capture/kernel.h"

struct probes;

struct probe_options {
	double overhead_share;
	bool exact;
	bool multi;
	bool enabled[PROBE_GROUPS];
};

/* `images` maps ids to struct image, and must outlive the result. */
struct probes *probes_create(const struct probe_options *options, struct kernel *kernel,
			     GHashTable *images);
/* Waits until no process that still runs has a probe. */
void probes_destroy(struct probes *probes);

/* Attaches to a new interpreter, if the governors allow, and waits until that is done. */
void probes_attach_now(struct probes *probes, struct image *image);

enum release {
	RELEASE_RUNNING, /* the process goes on */
	RELEASE_AT_EXIT,
	RELEASE_UNUSED, /* it was only a step towards an exec, so no coverage was missed */
};
/* Ends the watch on an image. */
void probes_release(struct probes *probes, struct image *image, int64_t time_ns, enum release why);

/* Tell the governors what is going on, then let them act. */
void probes_count_cpu(struct probes *probes, int64_t cpu_ns);
void probes_count_trap(struct probes *probes, enum probe_group group, int64_t trap_ns);
void probes_count_event(struct probes *probes, enum probe_group group);
/* An event of GROUP_ALLOCATIONS, with the bytes that it added to the heap's blocks or took away. */
void probes_count_block(struct probes *probes, int64_t heap_bytes);
void probes_govern(struct probes *probes);

/* The share of the run, less trap time, that a group was on. It counts only released images. */
double probes_coverage(const struct probes *probes, enum probe_group group);
/* Adds a note for each reason that probes could not be used. */
void probes_explain(const struct probes *probes, struct profile *profile);

#endif
