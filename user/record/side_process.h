/* A small forked process that does one job for us, and holds none of our descriptors. */
#ifndef SCALENE_RECORD_SIDE_PROCESS_H
#define SCALENE_RECORD_SIDE_PROCESS_H

#include <sys/types.h>

#include "util/util.h"

struct side_process {
	pid_t pid;
	int fd; /* a stream socket; the job has the other end */
};

/*
 * It runs with every signal blocked. Other threads may have held GLib's locks at the fork, and
 * before 2.76 its strings, arrays, lists and tables are allocated under one. Plain g_malloc() is
 * safe.
 */
typedef void (*side_job)(int fd, const void *context);

/* Returns false with errno set. */
bool side_process_start(struct side_process *side, side_job job, const void *context,
			bool keep_stdout);
/* Kills it. One that is `stuck` in the kernel is not waited for. */
void side_process_end(struct side_process *side, bool stuck);

#endif
