/* What /proc says of one thread, read again and again. It needs no privileges. */
#ifndef SCALENE_TARGET_THREAD_STATS_H
#define SCALENE_TARGET_THREAD_STATS_H

#include "target/proc.h"

struct thread_stats {
	int64_t cpu_ns;    /* while it runs, this rises only at the scheduler's tick */
	int64_t kernel_ns; /* the part of that in the kernel, in steps of 10 ms */
	int64_t queued_ns; /* ready, but waiting for a CPU */
	uint64_t turns;    /* on a CPU */
	bool runnable;
	char name[16];
};

struct thread_files {
	int stat_fd, schedstat_fd;
};

struct thread_files thread_files_open(pid_t pid, pid_t tid);
void thread_files_close(struct thread_files *files);

enum thread_news {
	THREAD_GONE,
	THREAD_STILL, /* it was asleep, and has not run since */
	THREAD_MOVED,
};
enum thread_news thread_stats_update(struct thread_stats *stats, const struct thread_files *files);

/* Arrays of pid_t. The children are NULL on a kernel that does not list them. */
GArray *process_threads(pid_t pid);
GArray *process_children(pid_t pid, const GArray *tids);
/* The thread's id in its own PID namespace. */
pid_t thread_inner_id(pid_t pid, pid_t tid);
/* A number that changes when the process execs; 0 once it has exited. */
uint64_t process_incarnation(pid_t pid);
/* Resident memory that is no file's, in bytes. */
int64_t process_private_bytes(pid_t pid);

#endif
