/* One profiling session, from loading the BPF programs to the finished profile. */
#ifndef SCALENE_CAPTURE_CAPTURE_H
#define SCALENE_CAPTURE_CAPTURE_H

#include <sys/types.h>

#include "profile/profile.h"
#include "profile/scope.h"

struct capture;

enum gpu_choice {
	GPU_IF_PRESENT,
	GPU_WANTED, /* say why, if there is none */
	GPU_UNWANTED,
};

struct capture_options {
	double period_sec;
	bool memory;
	double overhead_percent;
	bool exact;
	bool native;
	bool no_children;
	bool require_bpf, no_bpf;
	bool no_waits;  /* count only time on a CPU */
	bool no_stacks; /* keep only the frame that is charged */
	bool no_awaits;
	enum gpu_choice gpu;
	struct scope scope;
};

/* Loads nothing yet. `options` must outlive the capture. */
struct capture *capture_create(const struct capture_options *options);
/* Returns once every probe is detached. */
void capture_destroy(struct capture *capture);

/* Has `observer` called for each process that is found to run Python, but for forks of one. */
typedef void (*interpreter_observer)(void *context, pid_t pid);
void capture_observe(struct capture *capture, interpreter_observer observer, void *context);

/* Starts on running processes, an array of pid_t. Each must be Python, or have Python under it. */
bool capture_attach(struct capture *capture, const GArray *pids, GError **error);
/*
 * Starts on a child that has yet to exec. Figures begin when it starts Python. Without BPF it
 * samples from user space and says so, unless the options forbid that.
 */
bool capture_follow(struct capture *capture, pid_t pid, GError **error);
bool capture_follows(const struct capture *capture, pid_t pid);

/* Call capture_step() when this is readable, or at the time that it last returned. It may be -1. */
int capture_fd(const struct capture *capture);
int64_t capture_step(struct capture *capture);

/* It starts on. While off, processes are still followed, and the profile's clock stands still. */
bool capture_switch(struct capture *capture, bool on, GError **error);
/* Narrows the scope to the functions that are chosen this way, each as "FILE:FUNCTION". */
bool capture_choose(struct capture *capture, const char *function, GError **error);

struct capture_progress {
	int64_t elapsed_ns;      /* on or off; 0 until there is an interpreter */
	int64_t counted_from_ns; /* when the figures last started afresh */
	bool on;
	bool has_memory; /* by line */
	uint64_t samples;
	double footprint_mb;
	unsigned processes, threads;
};
struct capture_progress capture_progress(const struct capture *capture);
/* An array of struct glance_row, valid until the capture is next used. */
GArray *capture_glance(struct capture *capture);

/* Each returns NULL, with *error set, if it has seen no interpreter that it supports. */
/* The profile so far. The capture goes on as if nothing had happened. */
struct profile *capture_snapshot(struct capture *capture, GError **error);
/* The same, but the capture starts afresh, with no gap. */
struct profile *capture_rotate(struct capture *capture, GError **error);
struct profile *capture_finish(struct capture *capture, GError **error);

#endif
