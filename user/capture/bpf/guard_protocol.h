/* What passes between the profiler and its guard. */
#ifndef SCALENE_CAPTURE_BPF_GUARD_PROTOCOL_H
#define SCALENE_CAPTURE_BPF_GUARD_PROTOCOL_H

#include "capture/bpf/uprobes.h"

/* Perf links trap for 0.2 s more, so this keeps the whole within a second. */
#define GUARD_PATIENCE_NS (500 * NS_PER_MS)
#define MAX_GUARD_REQUESTS 2

/* With requests, and the file to probe attached, it makes a set of links. With none, it closes one.
 */
struct guard_order {
	uint64_t set;
	unsigned request_count;
	struct uprobe_request requests[MAX_GUARD_REQUESTS];
};

/* Each order gets one, once it has been carried out. */
struct guard_reply {
	uint64_t set;
	int failure; /* an errno, or 0 */
	bool closed;
};

/* In memory that both share. */
struct guard_clocks {
	int64_t *heartbeat_ns; /* when the profiler last governed */
	int64_t *dropped_ns;   /* set by the guard before it closes every link unasked */
};

#endif
