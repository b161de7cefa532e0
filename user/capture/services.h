/*
 * An agent's capture: one set of BPF programs, and a recording for each service. A service is the
 * processes that have one set of labels. A fork belongs to its parent's until it execs.
 */
#ifndef SCALENE_CAPTURE_SERVICES_H
#define SCALENE_CAPTURE_SERVICES_H

#include "capture/bpf/tracer.h"

#define MAX_SERVICES 1024

struct services;

/* Loads the programs, and follows nothing yet. `options` must outlive the result. */
struct services *services_create(const struct capture_options *options, GError **error);
/* Accepts NULL. */
void services_destroy(struct services *services);
/* As tracer_report_programs(). */
bool services_report_programs(struct services *services, int cgroup_fd, program_observer observer,
			      void *context);

/* Looks for an interpreter in a process that is not followed. */
enum runtime_search services_search(struct services *services, pid_t pid, GError **error);

enum admission {
	ADMITTED,
	ADMISSION_TOO_LATE, /* it has exited, or runs another program */
	ADMISSION_NO_ROOM,
};
/* `labels` are as in a profile, with the service's name first. */
enum admission services_admit(struct services *services, pid_t pid, const GPtrArray *labels);
/* NULL unless the process is followed. */
const GPtrArray *services_labels_of(const struct services *services, pid_t pid);
/* A set of the PIDs that are followed. */
GHashTable *services_pids(const struct services *services);
void services_release(struct services *services, pid_t pid);

/* Call services_step() when this is readable, or at the time that it last returned. */
int services_fd(const struct services *services);
int64_t services_step(struct services *services);
bool services_switch(struct services *services, bool on, GError **error);

/* These return a profile for each service that ran. After the second, nothing more is measured. */
GPtrArray *services_rotate(struct services *services);
GPtrArray *services_finish(struct services *services);

struct services_counts {
	unsigned services, processes; /* now */
	bool is_on;
	struct kernel_counts kernel;
};
struct services_counts services_count(const struct services *services);

#endif
