/* How a process ended, for one who has no BPF and need not be its parent. Nothing is reaped. */
#ifndef SCALENE_TARGET_EXIT_STATUS_H
#define SCALENE_TARGET_EXIT_STATUS_H

#include "target/proc.h"

enum exit_news {
	EXIT_NOT_YET,
	EXIT_UNSEEN,
	EXIT_SEEN,
};

/*
 * Sets *status as wait() would. `pidfd` is from while it ran, or -1. `is_ours` says that we have
 * been let into its memory: to others /proc shows every status as 0.
 */
enum exit_news exit_status_of(pid_t pid, int pidfd, bool is_ours, int *status);

/* How many processes the OOM killer has killed since the host started, in any cgroup. */
uint64_t oom_kill_count(void);

#endif
