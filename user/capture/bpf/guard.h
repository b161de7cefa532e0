/*
 * The guard is a process of its own that makes and holds every uprobe link. If the profiler stops
 * governing, for whatever reason, the guard closes them all. This is the profiler's side.
 */
#ifndef SCALENE_CAPTURE_BPF_GUARD_H
#define SCALENE_CAPTURE_BPF_GUARD_H

#include "capture/bpf/guard_protocol.h"

struct guard;

/* `dropped_ns` must be in shared memory. Returns NULL with errno set. */
struct guard *guard_start(const int *program_fds, unsigned count, int64_t *dropped_ns);
/* The guard then closes what is left and exits, in its own time. Accepts NULL. */
void guard_stop(struct guard *guard);

/* Call it more often than GUARD_PATIENCE_NS. */
void guard_heartbeat(struct guard *guard);
/* Since when all links that were ordered so far are gone, or 0 if they are not. */
int64_t guard_dropped_ns(const struct guard *guard);
/* Call it once those links have been given up. */
void guard_acknowledge_drop(struct guard *guard);

/* These never wait. Attaching returns the number of the new set. */
uint64_t guard_attach(struct guard *guard, const struct uprobe_request *requests, unsigned count);
void guard_close(struct guard *guard, uint64_t set);
/* Returns false if none came by then. If the guard has died, every order fails with ECHILD. */
bool guard_next_reply(struct guard *guard, int64_t until_ns, struct guard_reply *reply);

#endif
