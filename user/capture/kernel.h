/*
 * Our BPF programs in the kernel. Nothing is pinned: all of it hangs on this process's
 * descriptors, so the kernel removes it however we end.
 */
#ifndef SCALENE_CAPTURE_KERNEL_H
#define SCALENE_CAPTURE_KERNEL_H

#include <sys/types.h>

#include "shared.h"
#include "util/util.h"

struct kernel;

struct kernel_options {
	uint64_t period_ns;
	bool memory;
	bool waits;
	bool native_frames;
	bool no_children;
	bool probes;
	bool multi_probes; /* load the probe programs for uprobe_multi links */
	uint32_t ring_bytes;
	void (*on_record)(void *context, const void *record, size_t size);
	void *context;
};

/* Checks for what every capture needs, before anything is loaded. */
bool kernel_check(const char *btf_path, GError **error);

/* Loads the programs. Until kernel_arm(), only those that follow forks and execs are attached. */
struct kernel *kernel_create(const struct kernel_options *options, GError **error);
void kernel_destroy(struct kernel *kernel);

/* Attaches the programs that measure, but for the uprobes. They do nothing until kernel_resume().
 */
bool kernel_arm(struct kernel *kernel, GError **error);
void kernel_resume(struct kernel *kernel);
/* Hands over all waits and records, and detaches what kernel_arm() attached. */
void kernel_pause(struct kernel *kernel);
/* Hands over each thread's name and what it has waited so far. */
void kernel_peek(struct kernel *kernel);

/* Readable when there is a lifecycle event. Other events do not wake it, so poll as well. */
int kernel_ring_fd(const struct kernel *kernel);
/* Hands over a bounded batch of records. Returns whether there may be more. */
bool kernel_drain(struct kernel *kernel);
/* Makes the ring's descriptor readable, once, when the ring holds this much. 0 is never. */
void kernel_wake_at(struct kernel *kernel, uint64_t bytes);

/*
 * Follows every thread of a process, and starts the wait of each blocked one if the image has
 * a configuration. Returns the id of its current image, or 0 if it has gone.
 */
uint32_t kernel_adopt(struct kernel *kernel, pid_t pid);
void kernel_configure(struct kernel *kernel, uint32_t image, const struct image_config *config);
void kernel_forget(struct kernel *kernel, uint32_t image);
/* Stops all programs and sends each thread's outstanding waits. */
void kernel_finish(struct kernel *kernel);

enum probe_program {
	PROGRAM_ALLOCATOR_ENTRY,
	PROGRAM_ALLOCATOR_RETURN,
	PROGRAM_COPY,
	PROGRAM_INTERPRETER,
};
int kernel_probe_program_fd(const struct kernel *kernel, enum probe_program program);

uint64_t kernel_losses(const struct kernel *kernel, enum kernel_loss cause);
/* Events that the kernel skipped because a program was already running on that CPU. */
uint64_t kernel_skipped_events(const struct kernel *kernel);
/* Waits that were charged to a recent stack with the same innermost frames. */
uint64_t kernel_reused_wait_stacks(const struct kernel *kernel);
uint64_t kernel_reused_mapping_stacks(const struct kernel *kernel);

#endif
