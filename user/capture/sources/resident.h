/* What the processes have in RAM together, by the kernel's count. */
#ifndef SCALENE_CAPTURE_SOURCES_RESIDENT_H
#define SCALENE_CAPTURE_SOURCES_RESIDENT_H

#include "capture/process.h"

/* Takes the count that came with an event of a mapping or a touch. It shows peaks between polls. */
void resident_observe(struct process *process, const struct event *event);

/* What has been seen of one process's anonymous memory in this recording. */
struct resident_history {
	int64_t read_ns; /* 0 until it has been */
	int64_t bytes, most_bytes;
	int64_t risen_bytes;     /* all of its rises, whatever it gave back in between */
	int64_t last_rise_bytes; /* between the last two readings */
};
struct resident_history resident_history(struct process *process);

/* A process's anonymous memory now. */
struct resident_count {
	int64_t own_bytes;
	int64_t share_bytes; /* with each page divided among the processes that have it */
};
/* Returns false if it cannot be read, or has no memory of its own. */
bool resident_count(struct process *process, struct resident_count *count);

#endif
