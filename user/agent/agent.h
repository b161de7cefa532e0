/* Profiles every Python process of a host or a cgroup, interval after interval. */
#ifndef SCALENE_AGENT_AGENT_H
#define SCALENE_AGENT_AGENT_H

#include "agent/options.h"
#include "capture/options.h"
#include "record/sinks/sinks.h"

/* Runs until a signal ends it. Fails if it cannot start, a file was not written, or a back end
 * never took anything. */
bool agent_run(const struct agent_options *options, const struct capture_options *capture,
	       struct sinks *sinks, GError **error);

#endif
