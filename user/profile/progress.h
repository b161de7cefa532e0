/* A profile that is still being taken, as the live view and the status line show it. */
#ifndef SCALENE_PROFILE_PROGRESS_H
#define SCALENE_PROFILE_PROGRESS_H

#include "profile/metrics.h"

struct live_progress {
	int64_t elapsed_ns;      /* on or off; 0 until there is an interpreter */
	int64_t counted_from_ns; /* when the figures last started afresh */
	bool on;
	bool has_memory; /* by line */
	uint64_t samples;
	double footprint_mb, resident_mb;
	unsigned processes, threads;
};

struct live_line {
	const void *key;  /* the same for a line from one second to the next */
	const char *path; /* NULL for what has no line */
	uint32_t number;
	const char *source;
	bool in_scope;
	struct figures figures; /* so far */
};

#endif
