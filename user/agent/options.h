/* What the user asked an agent for, beside what any capture is asked. */
#ifndef SCALENE_AGENT_OPTIONS_H
#define SCALENE_AGENT_OPTIONS_H

#include "util/util.h"

/* Each string may be NULL. */
struct agent_options {
	const char *cgroup;
	const char *listen;
	const char *health_file;
	int64_t interval_ns;
	int64_t duration_ns; /* 0 for no limit */
};

#endif
