/* Captures with BPF. */
#ifndef SCALENE_CAPTURE_BPF_TRACER_H
#define SCALENE_CAPTURE_BPF_TRACER_H

#include "capture/bpf/loader.h"
#include "capture/processes.h"

/* It is a method_starter. */
struct method *tracer_start(struct processes *processes, GError **error);

/* The rest is for an agent. `method` is a tracer. */

typedef void (*program_observer)(void *context, pid_t pid, int64_t time_ns);
/* As kernel_report_programs(). The observer must not call the tracer. */
bool tracer_report_programs(struct method *method, int cgroup_fd, program_observer observer,
			    void *context);
/* A service is added before its first process, and removed after its last. */
void tracer_add_service(struct method *method, const struct processes *view);
void tracer_remove_service(struct method *method, const struct processes *view);
/* Which probes on libc a service may have, within its own budget. Each includes those before it. */
enum allowance {
	NO_PROBES, /* as it starts */
	PROBES_ON_MAPPINGS,
	PROBES_ON_MALLOC,
};
void tracer_allow_probes(struct method *method, const struct processes *view,
			 enum allowance allowance);
/* Ends a process that lives on. */
void tracer_release(struct method *method, struct process *process);
/* For long work between two steps, after which the guard would have taken the probes away. */
void tracer_keep_probes(struct method *method);
struct kernel_counts tracer_counts(struct method *method);

#endif
