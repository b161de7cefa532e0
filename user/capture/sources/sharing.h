/* Memory that no call allocates: pages that are copied on write after a fork, and shared ones. */
#ifndef SCALENE_CAPTURE_SOURCES_SHARING_H
#define SCALENE_CAPTURE_SOURCES_SHARING_H

#include "capture/process.h"

/* Says that the method sends events of such pages. */
void sharing_expect_events(struct context *context);
void sharing_unmap(struct process *process, struct span pages);

#endif
