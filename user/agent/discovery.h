/*
 * Finds the Python processes. BPF tells of each exec. A slow scan finds the rest: those that were
 * there first, were moved into the cgroup, or loaded an interpreter later.
 */
#ifndef SCALENE_AGENT_DISCOVERY_H
#define SCALENE_AGENT_DISCOVERY_H

#include "capture/services.h"

enum pass_cause {
	PASSED_UNREADABLE,
	PASSED_UNSUPPORTED,
	PASSED_NO_ROOM,
	PASS_CAUSES,
};
extern const char *const pass_cause_names[PASS_CAUSES];

struct discovery_counts {
	uint64_t found;
	uint64_t passed_over[PASS_CAUSES];
	unsigned waiting; /* now, for a look */
};

struct discovery;

/* `cgroup` is from cgroup_find(), or NULL for all that we can see. */
struct discovery *discovery_create(struct services *services, const char *cgroup, GError **error);
/* Accepts NULL. The services must not be used afterwards, but to destroy them. */
void discovery_destroy(struct discovery *discovery);

/* Returns when it is next due. */
int64_t discovery_step(struct discovery *discovery);
struct discovery_counts discovery_count(const struct discovery *discovery);

#endif
