/* The directory that the library was loaded from, where the profiler listens. */
#ifndef SCALENE_PRELOAD_HOME_H
#define SCALENE_PRELOAD_HOME_H

#include <stdbool.h>
#include <sys/un.h>

/* Finds it, and takes the library out of the environment. Returns false if we were not launched. */
bool home_start(void);

const char *home_library(void);
const struct sockaddr_un *home_socket(void);
/* Whether the thread has a seccomp filter that the process did not start with. */
bool home_has_new_filter(void);

/*
 * Whether the profiler's files are still there, and the process may still do what it could at its
 * start. Once we have gone, another user could put files of their own under those names.
 */
bool home_is_reachable(void);
/* Whether it is gone, and not only out of sight. A later launch removes a killed profiler's. */
bool home_is_removed(void);

#endif
