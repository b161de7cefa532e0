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

/* Starts on a running interpreter and the processes under it. */
bool capture_attach(struct capture *capture, pid_t pid, GError **error);
/* Starts on a child of ours that has yet to exec. Figures begin when it starts Python. */
bool capture_follow(struct capture *capture, pid_t pid, GError **error);

/* Call capture_step() when this is readable, or after the milliseconds that it last returned. */
int capture_fd(const struct capture *capture);
int capture_step(struct capture *capture);

struct capture_progress {
	int64_t elapsed_ns; /* 0 until there is an interpreter */
	uint64_t samples;
	double footprint_mb;
};
struct capture_progress capture_progress(const struct capture *capture);

/* Stops. Returns NULL, with *error set, if it never saw an interpreter that it supports. */
struct profile *capture_finish(struct capture *capture, GError **error);

#endif
