/* The inside of a capture, shared by the files of this directory that make it up. */
#ifndef SCALENE_CAPTURE_SESSION_H
#define SCALENE_CAPTURE_SESSION_H

#include "capture/capture.h"
#include "capture/gpu.h"
#include "capture/stacks.h"

/* A fork of a program that is not Python will most likely exec within this time. */
#define EXEC_DELAY_NS (50 * NS_PER_MS)

/* Where figures come from: BPF (tracer.c), or else /proc (sampler.c). */
struct method {
	bool (*start)(struct capture *capture, GError **error);
	void (*destroy)(struct capture *capture);
	/* Follows a process and what it starts. Returns its current image, or NULL if it has gone.
	 */
	struct image *(*adopt)(struct capture *capture, pid_t pid);
	/* An image has been found to run Python, or has ended. */
	void (*begin)(struct capture *capture, struct image *image);
	void (*end)(struct capture *capture, struct image *image, int64_t time_ns,
		    enum release why);
	/* Does what is due, and returns when to call it again. */
	int64_t (*step)(struct capture *capture);

	/* Measuring starts off. What is slow about switching on goes in `prepare`. */
	bool (*prepare)(struct capture *capture, GError **error);
	void (*switch_on)(struct capture *capture);
	void (*switch_off)(struct capture *capture, int64_t time_ns);
	/* Brings the recording up to date. After `finish` nothing more is measured. */
	void (*flush)(struct capture *capture);
	void (*finish)(struct capture *capture);

	/* How far to trust the figures: what summarizing must know, and then the rest. */
	void (*describe_coverage)(struct capture *capture, struct profile *profile);
	void (*describe_trust)(struct capture *capture, struct profile *profile);
	/* The recording is a new one. */
	void (*restart)(struct capture *capture);
};
extern const struct method tracer_method, sampler_method;

struct capture {
	const struct capture_options *options;
	const struct method *method; /* NULL until it has started */
	struct kernel *kernel;       /* these two are the tracer's */
	struct probes *probes;
	struct sampler *sampler;
	struct gpu *gpu;
	struct runtime_finder *finder;
	GHashTable *images; /* id -> struct image */
	struct recording *recording;
	struct scope chosen;     /* what the program has marked with @profile */
	struct profile *profile; /* gathers the environment and notes, for each profile to copy */
	interpreter_observer observer;
	void *observer_context;

	int64_t period_ns;
	int64_t began_ns;    /* when the first interpreter was found */
	int64_t last_end_ns; /* of the Python process that ended last */
	int64_t next_tidying_ns;
	int64_t next_awaits_ns, awaits_cost_ns;
	bool wanted_on;
	bool was_off; /* for part of the run */
	GRand *random;
	GError *refusal; /* why the first unsupported interpreter was */
	bool touch_only; /* some allocator could be seen only by its page faults */

	/* Of the current recording. */
	struct {
		uint64_t samples;
		struct stack_losses stacks;
		uint64_t untracked_blocks;
		bool sampled_tasks; /* there were too many to read them all */
		bool missed_frees;  /* memory was held across a pause */
	} counts;
	uint64_t earlier_losses[KERNEL_LOSSES], earlier_skips;
};

/* capture.c */
bool capture_is_on(const struct capture *capture);
/* The first interpreter has been found: starts the clock. */
void capture_begin(struct capture *capture);

/* processes.c: which processes are followed, and which of them run Python. */
struct image *processes_find(const struct capture *capture, uint32_t id);
struct image *processes_add(struct capture *capture, uint32_t id, pid_t pid);
void processes_begin_python(struct capture *capture, struct image *image,
			    const struct runtime *runtime);
/* These accept NULL. */
void processes_end(struct capture *capture, struct image *image, int64_t time_ns, enum release why);
void processes_end_by_exec(struct capture *capture, struct image *image, int64_t time_ns);
void processes_end_all(struct capture *capture, int64_t time_ns);
/* Whether the image ended so long ago that no event can still refer to it. */
bool processes_is_stale(const struct image *image, int64_t time_ns);
/* Looks for interpreters that are due. Returns when the next one is, or INT64_MAX. */
int64_t processes_search(struct capture *capture);
/* Returns when to call it next. */
int64_t processes_sample_awaits(struct capture *capture);

/* describe.c: the parts of a profile that are not figures. */
void describe_interpreter(struct capture *capture, const struct image *image);
/* Notes what the image has loaded that hides part of it from us. */
void describe_libraries(struct capture *capture, const struct image *image);
/* Returns a new profile with all that is known of the run, but for its figures. */
struct profile *describe_run(const struct capture *capture);
void describe_trust(struct capture *capture, struct profile *profile);

#endif
