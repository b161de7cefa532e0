/* An agent's account of itself. */
#ifndef SCALENE_AGENT_HEALTH_H
#define SCALENE_AGENT_HEALTH_H

#include "agent/discovery.h"
#include "agent/writer.h"

struct health {
	int64_t taken_ns;
	struct services_counts services;
	struct discovery_counts discovery;
	struct writer_counts writer;
	struct delivery_counts delivery;
};

/* NULL unless it is stuck. A back end that is down is no fault of ours that a restart could mend.
 */
const char *health_trouble(const struct health *health, int64_t time_ns);
/* In Prometheus's text format, with what our own process uses. */
char *health_metrics(const struct health *health, int64_t time_ns);
/* One line for a person. */
char *health_summary(const struct health *health);

#endif
