/*
 * A profile in the making. Events are summed as they arrive, so its size follows the number of
 * distinct stacks and not the length of the run.
 */
#ifndef SCALENE_PROFILE_RECORDING_H
#define SCALENE_PROFILE_RECORDING_H

#include "profile/ledger.h"
#include "profile/scope.h"
#include "profile/trend.h"
#include "target/filesystem.h"

/* Past these, new stacks keep only their charged frame, and new tasks share one row. */
#define MAX_STACK_FRAMES_IN_ALL 8000000
#define MAX_STACKS 250000
#define MAX_PROCESS_ROWS 4096
#define MAX_THREAD_ROWS 4096
#define MAX_TASK_NAMES 100

struct recorded_file {
	char *path;
	char *display_path;            /* valid UTF-8 */
	struct filesystem *filesystem; /* NULL once the file has been read */
	GString *bytes;                /* NULL if it has not been read, or cannot be */
	char *warning;
};

/* A line or function that stacks are charged to. */
struct account {
	struct figures figures; /* filled in at the end */
	struct holding all;
	struct holding measured; /* all but HEAP_GROWTH */
	struct holding mapped;   /* only what is seen whether or not the probes are on */
	double inferred_bytes;   /* the PAGES that it has been given, in all */

	/* What the heap audit moved. */
	bool disowned_growth;
	int64_t adopted_bytes;
	struct trend adopted;
};

struct function {
	struct recorded_file *file;
	char *name;
	uint32_t first_line;
	enum standing standing;
	char *module; /* for the body of a module, its name */
	struct account account;
};

/* One line as run by one function. */
struct location {
	struct function *function;
	uint32_t line;
	uint32_t frame_index; /* in the profile, plus one; 0 until it is given one */
};

struct recorded_line {
	struct recorded_file *file;
	uint32_t line;
	struct account account;

	/* Evidence for the heap audit, and its result: above 0, the line may be what grows. */
	double later_window_bytes; /* allocated under probes that had been off before */
	uint64_t freed_sizes; /* a small Bloom filter of the old blocks that it frees or loses */
	double suspicion;

	struct {
		int64_t sample_ns; /* the last sample that found tasks here */
		double tasks, peak_tasks;
		double occupied_sec;
		unsigned names_tried;
		GPtrArray *names;
	} awaits;
};

struct recorded_stack {
	struct recorded_line
		*line; /* where it is charged; NULL if nowhere even with a wider scope */
	struct function *function; /* NULL at module level */
	bool in_scope;
	guint hash;
	guint depth;
	struct location **locations; /* innermost first */
};

struct recorded_task {
	struct task task;
	uint32_t index;
	struct recorded_task *process;      /* NULL for a process */
	struct recorded_task *many_threads; /* of a process: the row that late threads share */
	struct holding holding;
};

/* What one thread did under one stack. Tallies are the owners in the ledgers. */
struct tally {
	struct recorded_stack *stack;
	struct recorded_task *thread;
	struct figures figures;
};

struct recording {
	const struct scope *scope;
	int64_t start_ns; /* 0 until the first interpreter is seen */
	GHashTable *files, *functions, *locations, *lines, *stacks, *tally_index;
	GPtrArray *tallies, *processes, *threads;
	size_t stack_frames;
	uint64_t shortened_stacks;

	struct holding footprint;
	struct holding outside;
	struct holding nowhere; /* what is outside even the widened scope */
	const struct tally *peak_setter;
	double unexplained_bytes_per_sec;
	GHashTable *probed_imports;
};

struct recording *recording_create(const struct scope *scope);
void recording_destroy(struct recording *recording);

/* Where a code object comes from. */
struct code_origin {
	const char *filename, *name;
	uint32_t first_line;
	struct filesystem *filesystem;
	const char *launchers; /* see scope_judge() */
};

/* Each of these returns the same object for the same arguments. The recording owns it. */
struct function *recording_function(struct recording *recording, const struct code_origin *origin);
struct location *recording_location(struct recording *recording, struct function *function,
				    uint32_t line);
/* `locations` is innermost first. */
struct tally *recording_tally(struct recording *recording, struct recorded_task *thread,
			      struct location **locations, guint depth);

struct recorded_task *recording_add_process(struct recording *recording, uint32_t pid,
					    const char *command);
struct recorded_task *recording_add_thread(struct recording *recording,
					   struct recorded_task *process, uint32_t tid);

/* Notes that the bytes under a tally's claim changed at that moment of CLOCK_MONOTONIC. */
void recording_hold(struct recording *recording, const struct claim *claim, int64_t change,
		    int64_t time_ns);

/* Move heap growth, already released from the ledger, to the tally that holds it at the end. */
void recording_disown_growth(struct tally *tally, int64_t bytes);
void recording_adopt_growth(struct tally *tally, int64_t bytes, struct trend trend);

/* How many tasks one that was read stands for, and for how long. */
struct await_weight {
	int64_t sample_ns;
	double tasks, seconds;
};
/* Returns whether the line wants the task's name. That takes over the string, which may be NULL. */
bool recording_await(struct tally *tally, struct await_weight weight);
void recording_name_task(const struct tally *tally, char *name);

/* Reads the file's source unless that has been tried. */
void recorded_file_load(struct recorded_file *file);

#endif
