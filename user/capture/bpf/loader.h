/*
 * Our BPF programs in the kernel. Nothing is pinned: all of it hangs on this process's
 * descriptors, so the kernel removes it however we end.
 */
#ifndef SCALENE_CAPTURE_BPF_LOADER_H
#define SCALENE_CAPTURE_BPF_LOADER_H

#include <sys/types.h>

#include "capture/bpf/load_errors.h"
#include "shared.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"

/* Errors from here are in the domain LOADER_ERROR. */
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
/* A CPU that comes online has no perf events, even if it had them before. Following opens them. */
bool kernel_clocks_are_stale(const struct kernel *kernel);
bool kernel_follow_cpus(struct kernel *kernel, GError **error);
/* It takes effect at the next following. */
void kernel_set_period(struct kernel *kernel, uint64_t period_ns);
void kernel_resume(struct kernel *kernel);
/* Hands over all waits and records, and detaches what kernel_arm() attached. */
void kernel_pause(struct kernel *kernel);
/* Hands over each thread's name and what it has waited so far. */
void kernel_peek(struct kernel *kernel);

/*
 * Detaches a hook other than the clock while it is armed, or attaches it again. Returns false if it
 * could not. Waits are handed over when switches go off, and start only at kernel_resume_waits().
 */
bool kernel_set_hook(struct kernel *kernel, enum hook hook, bool on);
void kernel_resume_waits(struct kernel *kernel);
/* Returns an array of struct meters. */
GArray *kernel_meters(const struct kernel *kernel);

/* Whether it reports pages that are copied on write, and shared ones. */
bool kernel_sees_sharing(const struct kernel *kernel);

/* Readable when there is a lifecycle event. Other events do not wake it, so poll as well. */
int kernel_ring_fd(const struct kernel *kernel);
/* Hands over a bounded batch of records. Returns whether there may be more. */
bool kernel_drain(struct kernel *kernel);
/* Makes the ring's descriptor readable, once, when the ring holds this much. 0 is never. */
void kernel_wake_at(struct kernel *kernel, uint64_t bytes);

/*
 * Follows every thread of a process, and starts the wait of each blocked one if it has a
 * configuration. Returns its id, or 0 if it has gone.
 */
uint32_t kernel_adopt(struct kernel *kernel, pid_t pid);
/* Stops following a process that lives on, and hands over its last records. */
void kernel_release(struct kernel *kernel, uint32_t process);
/*
 * From now on an exec ends the following of a process, and each in our PID namespace is reported.
 * With a descriptor other than -1, only those under that cgroup are. Sets errno on failure.
 */
bool kernel_report_programs(struct kernel *kernel, int cgroup_fd);
void kernel_configure(struct kernel *kernel, uint32_t process, const struct process_config *config);
void kernel_forget(struct kernel *kernel, uint32_t process);
/* Stops all programs and sends each thread's outstanding waits. */
void kernel_finish(struct kernel *kernel);

int kernel_probe_program_fd(const struct kernel *kernel, enum probe_handler handler);

/* The BPF programs take the probes for gone while this word is not 0. A forked child shares it. */
int64_t *kernel_probes_dropped_ns(struct kernel *kernel);

uint64_t kernel_losses(const struct kernel *kernel, enum kernel_loss cause);

struct kernel_counts {
	uint64_t losses[KERNEL_LOSSES];
	uint64_t skipped;      /* because a program was already running on that CPU */
	uint64_t lost_touches; /* not looked up, since the process was changing its mappings */
	/* Events that were charged to a recent stack with the same innermost frames. */
	uint64_t reused_wait_stacks;
};
struct kernel_counts kernel_counts(const struct kernel *kernel);

#endif
