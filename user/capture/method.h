/* Where figures come from: BPF (bpf/tracer.c), or else /proc (sampler/sampler.c). */
#ifndef SCALENE_CAPTURE_METHOD_H
#define SCALENE_CAPTURE_METHOD_H

#include "capture/process.h"

/* Why the watch on a process begins. */
enum beginning {
	BEGINNING_FOUND,
	BEGINNING_FORKED,
	BEGINNING_AGAIN, /* its interpreter had been finalised */
};

enum ending {
	ENDING_RUNNING, /* the process goes on */
	ENDING_AT_EXIT,
	ENDING_UNUSED, /* it was only a step towards an exec, so no coverage was missed */
};

/* A method's own struct begins with this. */
struct method {
	int fd; /* call `step` when it is readable; or -1 */
	void (*destroy)(struct method *method);
	/* Follows a process and what it starts. Returns NULL if it has gone. */
	struct process *(*adopt)(struct method *method, pid_t pid);
	/* For a process that runs Python, and has done so since that time. */
	void (*begin)(struct method *method, struct process *process, int64_t time_ns,
		      enum beginning why);
	/* For any process, and for one that runs Python also when its interpreter shuts down. */
	void (*end)(struct method *method, struct process *process, int64_t time_ns,
		    enum ending why);
	/* Does what is due, and returns when to call it again. */
	int64_t (*step)(struct method *method);

	/* Measuring starts off. What is slow about switching on goes in `prepare`. */
	bool (*prepare)(struct method *method, GError **error);
	void (*switch_on)(struct method *method);
	void (*switch_off)(struct method *method, int64_t time_ns);
	/* Brings the recording up to date. After `finish` nothing more is measured. */
	void (*flush)(struct method *method);
	void (*finish)(struct method *method);

	/* Says how far to trust the figures, before they are summed. */
	void (*describe)(struct method *method, struct context *context, struct profile *profile);
	/* The recording is a new one. */
	void (*rotate)(struct method *method);
};

struct processes;
/* Returns NULL with *error set if it cannot work here. */
typedef struct method *(*method_starter)(struct processes *processes, GError **error);

#endif
