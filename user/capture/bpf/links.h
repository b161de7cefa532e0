/* Has the guard attach and detach each process's groups of uprobes, and opens their windows. */
#ifndef SCALENE_CAPTURE_BPF_LINKS_H
#define SCALENE_CAPTURE_BPF_LINKS_H

#include "capture/bpf/loader.h"
#include "capture/probe_windows.h"
#include "capture/processes.h"

struct links;

/* With no `guarded`, it starts no guard, and nothing may be attached. */
struct links *links_create(struct kernel *kernel, const struct processes *processes, bool guarded,
			   bool multi, GError **error);
/* Waits until no process that still runs has a probe. */
void links_destroy(struct links *links);

/* These never wait. Attaching returns false if the group is on already, or cannot be. */
bool links_attach(struct links *links, struct process *process, enum probe_group group);
void links_detach(struct links *links, struct process *process, enum probe_group group,
		  int64_t time_ns);
/* If the process is `exiting`, links_destroy() does not wait for them. */
void links_detach_all(struct links *links, struct process *process, int64_t time_ns, bool exiting);

/* Takes the guard's replies. Call it more often than GUARD_PATIENCE_NS, or the guard drops all. */
void links_step(struct links *links);
bool links_are_attaching(const struct links *links);
void links_wait_for_attaching(struct links *links);
/* Closes the windows of probes that the guard had dropped by then. */
void links_notice_drop(struct links *links, int64_t time_ns);

/* How long the group has been on in all, up to that time. */
int64_t links_on_ns(struct process *process, enum probe_group group, int64_t time_ns);

bool links_were_refused(const struct links *links);
/* Adds a note for each trouble so far. */
void links_explain(const struct links *links, struct profile *profile);
/* Forgets those, and tries again what was refused. */
void links_forget_trouble(struct links *links);

#endif
