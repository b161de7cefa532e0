/* The clock, and what a capture reads of its targets. Tests put made ones in their place. */
#ifndef SCALENE_CAPTURE_HOST_H
#define SCALENE_CAPTURE_HOST_H

#include "cpython/runtime.h"
#include "target/residence.h"

struct host {
	int64_t (*now_ns)(void);
	/* Returns a descriptor for memory_read(), or -1 with errno set. */
	int (*open_memory)(pid_t pid);
	GArray *(*mappings)(pid_t pid);
	bool (*residence)(pid_t pid, bool proportional, struct residence *residence);
	int64_t (*absent_bytes)(pid_t pid, struct span span);
	int64_t (*faults)(pid_t pid);
	enum runtime_search (*find_runtime)(struct runtime_finder *finder, pid_t pid, bool thorough,
					    struct runtime *runtime, GError **error);
};

extern const struct host real_host;

#endif
