/* Starts the program to be profiled. */
#ifndef SCALENE_TARGET_LAUNCH_H
#define SCALENE_TARGET_LAUNCH_H

#include <signal.h>

#include "target/identity.h"

/* The exit statuses of timeout(1). */
enum {
	EXIT_PROFILER_FAILED = 125,
	EXIT_CANNOT_EXECUTE = 126,
	EXIT_NOT_FOUND = 127,
};

struct launch {
	pid_t pid;
	int channel_fd;
};

/* Call this before changing signals, limits or priority: each program gets those that we were
 * given. */
void launch_remember_state(void);
/* Forks a child that waits for launch_release(), and that exits if we die first. `user` may be
 * NULL. */
bool launch_prepare(struct launch *launch, char **command, const struct identity *user,
		    GError **error);
/*
 * Lets the child exec. Returns 0, or the exit status to use if it could not. Where ptrace allows,
 * the program stands still while `on_loaded` runs, with its libraries loaded and none of its code
 * run. `library` is preloaded if the program can take it; it may be NULL.
 */
int launch_release(struct launch *launch, const char *program, const char *library,
		   void (*on_loaded)(void *context), void *context, GError **error);
/* Reaps the child and returns its status as a shell would. An unreleased child runs nothing. */
int launch_wait(struct launch *launch);

/*
 * Pauses an interpreter that a launched wrapper is starting, so that the probes are on before its
 * first line. It uses ptrace, because the kernel ends such a pause by itself if we die. Returns
 * false if ptrace is not allowed. Never use it on a process that we attached to.
 */
bool launch_pause(pid_t pid);
void launch_resume(pid_t pid);

#endif
