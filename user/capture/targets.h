/* The processes that the user named. */
#ifndef SCALENE_CAPTURE_TARGETS_H
#define SCALENE_CAPTURE_TARGETS_H

#include "capture/context.h"

/* Fails unless it is Python that we can read, or has such under it. */
bool target_check(const struct context *context, pid_t pid, GError **error);
/* As proc_descendants(), but without us. */
GArray *target_descendants(pid_t pid);

#endif
