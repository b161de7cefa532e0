/* The spells in which a process's uprobes are on, as the sources need to know them. */
#ifndef SCALENE_CAPTURE_PROBE_WINDOWS_H
#define SCALENE_CAPTURE_PROBE_WINDOWS_H

#include "capture/process.h"

enum probe_group {
	GROUP_ALLOCATIONS,
	GROUP_LARGE_REQUESTS,
	GROUP_COPIES,
	GROUP_COLLECTOR,
	GROUP_IMPORTS,
	GROUP_SAMPLES,
	GROUP_WRAPPERS, /* of the system calls that map memory */
	PROBE_GROUPS,
};

#define FIRST_WINDOW 1

struct probe_windows {
	uint32_t open[PROBE_GROUPS]; /* the number of each group's window, or 0 while it has none */
	uint16_t last_for_allocations; /* counting from FIRST_WINDOW */
	bool ended_probed;             /* the allocator's were on when the watch ended */
	int64_t traps_until_ns[PROBE_GROUPS];
};

const struct probe_windows *probe_windows_of(struct process *process);

/* The probes are being attached, so the first traps may come. */
void probe_windows_expect(struct process *process, enum probe_group group);
void probe_windows_open(struct process *process, enum probe_group group);
void probe_windows_close(struct process *process, enum probe_group group, int64_t time_ns);
/* Call it before the last are closed. */
void probe_windows_end(struct process *process);

/* Whether the allocator probes have been off at any time since they first came on. */
bool probe_windows_had_gap(struct process *process);
/* The group whose trap this tick fell in, or PROBE_GROUPS if it fell in none. */
enum probe_group probe_windows_trap_at(struct process *process, const struct event *tick);

/* The probes of a group, which may be none, and the module that they go in. */
const struct probe_set *probe_group_sites(const struct runtime *runtime, enum probe_group group);
const struct module *probe_group_module(const struct runtime *runtime, enum probe_group group);

#endif
