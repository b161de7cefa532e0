/* The processes that an agent may look at: those under a cgroup, or all that it can see. */
#ifndef SCALENE_AGENT_CGROUP_H
#define SCALENE_AGENT_CGROUP_H

#include "util/util.h"

/* `name` is a directory of cgroup v2, or a path as in /proc/PID/cgroup. Returns the directory. */
char *cgroup_find(const char *name, GError **error);
/* Returns -1 with errno set, to ENOTSUP if that is no directory of cgroup v2. */
int cgroup_open(const char *directory);

/* Arrays of pid_t, in ascending order. Processes outside our PID namespace are left out. */
GArray *cgroup_processes(int cgroup_fd);
GArray *visible_processes(void);

#endif
