/* One profiling session, from loading the BPF programs to the finished profile. */
#ifndef SCALENE_CAPTURE_CAPTURE_H
#define SCALENE_CAPTURE_CAPTURE_H

#include <sys/types.h>

#include "capture/options.h"
#include "profile/profile.h"
#include "profile/progress.h"

struct capture;
struct host;
struct method;
struct processes;

/* Loads nothing yet. `options` must outlive the capture. */
struct capture *capture_create(const struct capture_options *options);
/* The same with another host, and another method in place of BPF: for replaying events. */
struct capture *capture_create_on(const struct capture_options *options, const struct host *host,
				  struct method *(*start_tracer)(struct processes *, GError **));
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
/* After that: whether the preloaded library would be of use, and where its processes will call. */
bool capture_wants_library(const struct capture *capture);
void capture_listen(struct capture *capture, int listener);
bool capture_follows(const struct capture *capture, pid_t pid);

/* Call capture_step() when this is readable, or at the time that it last returned. It may be -1. */
int capture_fd(const struct capture *capture);
int64_t capture_step(struct capture *capture);

/* It starts on. While off, processes are still followed, and the profile's clock stands still. */
bool capture_switch(struct capture *capture, bool on, GError **error);
/* Narrows the scope to the functions that are chosen this way, each as "FILE:FUNCTION". */
bool capture_choose(struct capture *capture, const char *function, GError **error);

/* Visits the processes whose interpreters are up. */
struct runtime;
void capture_each_running(const struct capture *capture,
			  void (*visit)(void *context, pid_t pid, const struct runtime *runtime),
			  void *context);

struct live_progress capture_progress(const struct capture *capture);
/* An array of struct live_line, valid until the capture is next used. */
GArray *capture_live_lines(struct capture *capture);

/* Each returns NULL, with *error set, if it has seen no interpreter that it supports. */
/* The profile so far. The capture goes on as if nothing had happened. */
struct profile *capture_snapshot(struct capture *capture, GError **error);
/* The same with only its totals and its leaks, which is cheaper. */
struct profile *capture_snapshot_leaks(struct capture *capture, GError **error);
/* The whole profile, and the capture starts afresh, with no gap. */
struct profile *capture_rotate(struct capture *capture, GError **error);
/* The launched program has ended of its own accord. */
void capture_mark_complete(struct capture *capture);
struct profile *capture_finish(struct capture *capture, GError **error);

#endif
