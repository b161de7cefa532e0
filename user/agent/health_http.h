/* Just enough HTTP for a probe and a scraper. It never waits for one client. */
#ifndef SCALENE_AGENT_HEALTH_HTTP_H
#define SCALENE_AGENT_HEALTH_HTTP_H

#include "agent/health.h"

struct health_http;

/* `address` is "PORT", which is on loopback, or "[ADDRESS]:PORT" in numbers. */
struct health_http *health_http_create(const char *address, GError **error);
/* Accepts NULL. */
void health_http_destroy(struct health_http *http);

/* When this is readable, call health_http_serve(). */
int health_http_fd(const struct health_http *http);
void health_http_serve(struct health_http *http, const struct health *health);

#endif
