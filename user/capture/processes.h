/* The processes that a capture follows, through their forks, execs and exits. */
#ifndef SCALENE_CAPTURE_PROCESSES_H
#define SCALENE_CAPTURE_PROCESSES_H

#include "capture/method.h"

struct processes {
	struct context *context;
	struct method *method; /* NULL until one has started */
	GHashTable *by_id;
	int64_t last_end_ns; /* of the Python process that ended last */
};

struct processes *processes_create(struct context *context);
/* Those of one service. They are added and removed through the whole, which has the method. */
struct processes *processes_create_view(struct context *service, struct method *method);
/* Unless it is a view, ends those that are left, and then the method. */
void processes_destroy(struct processes *processes);
bool processes_start_method(struct processes *processes, method_starter start, GError **error);

/* Returns NULL if there is none. */
struct process *processes_find(const struct processes *processes, uint32_t id);
/* Adds it unless it is there. */
struct process *processes_add(struct processes *processes, uint32_t id, pid_t pid);

void processes_begin_python(struct processes *processes, struct process *process,
			    const struct runtime *runtime);
/* `parent` may be NULL. */
void processes_fork(struct processes *processes, struct process *child, struct process *parent,
		    int64_t time_ns);
/* An interpreter shuts down, or starts again after that, at the time of the event in hand. */
void processes_finalize(struct processes *processes, struct process *process, uint32_t tid);
void processes_start_again(struct processes *processes, struct process *process);
/* These two accept NULL. */
void processes_end(struct processes *processes, struct process *process, int64_t time_ns,
		   enum ending why);
void processes_end_by_exec(struct processes *processes, struct process *process, int64_t time_ns);
void processes_end_all(struct processes *processes, int64_t time_ns);

/* Whether the process ended so long ago that no event can still refer to it. */
bool processes_is_stale(const struct process *process, int64_t time_ns);
void processes_remove_stale(struct processes *processes, int64_t time_ns);
/* Lets the sources compare what they know with the target. No event may be waiting. */
void processes_tidy(struct processes *processes, int64_t time_ns);

/* The capture is coming on again. */
void processes_resume(struct processes *processes, int64_t time_ns);
/* Adds what the sources make of the processes that are still alive. */
void processes_conclude(struct processes *processes, int64_t time_ns, struct profile *remarks,
			struct corrections *corrections);
/* They go on in a new recording, as if they had just been attached to. The old one must still
 * exist. */
void processes_rotate(struct processes *processes);

#endif
