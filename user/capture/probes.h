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

/* They start paused. Resuming attaches what the governors allow, and waits until that is done. */
void probes_resume(struct probes *probes);
void probes_pause(struct probes *probes, int64_t time_ns);
/* For a forked child that is not followed: it would trap on its parent's probes, ungoverned. */
void probes_free_stray_child(struct probes *probes, struct image *parent);

/* Ends the watch on an image. */
void probes_release(struct probes *probes, struct image *image, int64_t time_ns, enum release why);

/* Tell the governors what is going on, then let them act. */
void probes_count_cpu(struct probes *probes, int64_t cpu_ns);
void probes_count_trap(struct probes *probes, enum probe_group group, int64_t trap_ns);
void probes_count_event(struct probes *probes, enum probe_group group);
/* An event of GROUP_ALLOCATIONS, with the bytes that it added to the heap's blocks or took away. */
void probes_count_block(struct probes *probes, int64_t heap_bytes);
void probes_govern(struct probes *probes);
/* Whether the next probes_govern() can wait. */
bool probes_are_quiet(const struct probes *probes);

/* Brings the coverage up to date for the images that have not been released. */
void probes_count_coverage(struct probes *probes, int64_t time_ns);
void probes_reset_coverage(struct probes *probes);
/* The share of the run, less trap time, that a group was on. */
double probes_coverage(const struct probes *probes, enum probe_group group);
/* Adds a note for each reason that probes could not be used. */
void probes_explain(const struct probes *probes, struct profile *profile);

#endif
