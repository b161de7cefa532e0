/* Keeps the uprobes of all processes on or off as the governors say, and counts their coverage. */
#ifndef SCALENE_CAPTURE_BPF_PROBES_H
#define SCALENE_CAPTURE_BPF_PROBES_H

#include "capture/bpf/links.h"
#include "capture/probe_windows.h"
#include "capture/processes.h"

/* An agent's service with more processes than this has no probes. */
#define MAX_PROBED_IN_SERVICE 32

struct probes;

struct probe_options {
	double overhead_share;
	bool exact;
	bool multi;
	bool enabled[PROBE_GROUPS];
};

/* For the members of one context: each service of an agent has its own budgets. */
struct probes *probes_create(const struct probe_options *options, struct kernel *kernel,
			     struct links *links, struct context *context);
void probes_destroy(struct probes *probes);

/* The watch on a process is the time in which its probes should be on. */
void probes_watch(struct probes *probes, struct process *process, int64_t from_ns);
void probes_release(struct probes *probes, struct process *process, int64_t time_ns,
		    enum ending why);

void probes_enable(struct probes *probes, enum probe_group group, bool enabled);
/* They start paused. Resuming attaches what the governors allow, and waits until that is done. */
void probes_resume(struct probes *probes);
void probes_pause(struct probes *probes, int64_t time_ns);
/* For a forked child that is not followed: it would trap on its parent's probes, ungoverned. */
void probes_free_stray_child(struct probes *probes, struct process *parent);

void probes_govern(struct probes *probes);
/* Whether the next probes_govern() can wait. */
bool probes_are_quiet(const struct probes *probes);

/* Brings the coverage up to date for the processes that are watched. */
void probes_count_coverage(struct probes *probes, int64_t time_ns);
/* Starts the coverage afresh. */
void probes_rotate(struct probes *probes);
/* The share of the run, less trap time, that a group was on. */
double probes_coverage(const struct probes *probes, enum probe_group group);
/* Adds a note for each reason that probes could not be used. */
void probes_explain(const struct probes *probes, struct profile *profile);

#endif
