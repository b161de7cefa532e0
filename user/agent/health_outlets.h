/*
 * Shows the agent's health over HTTP, in a file and to systemd, as far as each was asked for. A
 * thread does that, so that it can still say that the capture is stuck.
 */
#ifndef SCALENE_AGENT_HEALTH_OUTLETS_H
#define SCALENE_AGENT_HEALTH_OUTLETS_H

#include "agent/health.h"
#include "agent/options.h"

struct health_outlets;

/* `options` must outlast it. Fails if one cannot be used. */
struct health_outlets *health_outlets_create(const struct agent_options *options, GError **error);
/* Removes the file. Accepts NULL. */
void health_outlets_destroy(struct health_outlets *outlets);
/* The first call tells systemd that we are ready. */
void health_outlets_update(struct health_outlets *outlets, const struct health *health);

#endif
