/*
 * A profile in the making. Events are summed as they arrive, so its size follows the number of
 * distinct stacks and not the length of the run.
 */
#ifndef SCALENE_PROFILE_RECORDING_H
#define SCALENE_PROFILE_RECORDING_H

#include "profile/activity.h"
#include "profile/ledger.h"
#include "profile/scope.h"
#include "profile/trend.h"
#include "target/filesystem.h"
#include "target/native.h"

/* Past these, new stacks keep only their charged frame, and new tasks share one row. */
#define MAX_STACK_FRAMES_IN_ALL 8000000
#define MAX_STACKS 250000
#define MAX_PROCESS_ROWS 4096
#define MAX_THREAD_ROWS 4096
/* Brief tasks get no more rows after this many, so that some are left for those that last. */
#define MAX_BRIEF_PROCESSES 512
#define MAX_BRIEF_THREADS 2048
#define LASTING_NS (2 * NS_PER_SEC)
/* Past these, new functions share one name and are charged to their callers. */
#define MAX_FUNCTIONS 200000
#define MAX_SOURCELESS_FUNCTIONS 5000
#define MAX_TASK_NAMES 100

struct recorded_file {
	char *path;
	char *display_path;            /* valid UTF-8 */
	struct filesystem *filesystem; /* NULL once the file has been read */
	GString *bytes;                /* NULL if it has not been read, or cannot be */
	GPtrArray *text;               /* its lines; NULL until they are asked for */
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
	enum standing by_options; /* its standing unless the program chooses functions */
	const struct native_function *native; /* NULL for Python code */
	char *module;                         /* for the body of a module, its name */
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

	GHashTable *native_leaves; /* struct native_function -> nanoseconds; NULL if none */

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
	uint32_t index;                     /* in the profile */
	struct recorded_task *process;      /* NULL for a process */
	struct recorded_task *many_threads; /* of a process: the row that late threads share */
	struct recorded_task *folded_into;  /* of a process: the thread that shows its figures */
	struct holding holding;
	struct activity *activity; /* a thread's timeline, or NULL */
};

/* What one thread did under one stack. Tallies are the owners in the ledgers. */
struct tally {
	struct recorded_stack *stack;
	struct recorded_task *thread;
	struct figures figures; /* HELD_MB counts only processes that have ended */
	int64_t held[SOURCES];  /* bytes, in those that still run */
	uint32_t stack_index;   /* in the profile, plus one; 0 until it is given one */
};

double tally_held_mb(const struct tally *tally);

struct recording {
	const struct scope *scope;
	const struct scope *chosen; /* what the program itself has chosen; may be NULL */
	bool no_stacks;
	int64_t start_ns;  /* 0 until the first interpreter is seen */
	int64_t paused_ns; /* when it went off; 0 while it is on */
	int64_t off_ns;    /* in all, before that */
	GHashTable *files, *functions, *locations, *lines, *stacks, *tally_index;
	GHashTable *native_locations; /* struct native_function -> struct location */
	GPtrArray *tallies, *processes, *threads;
	size_t stack_frames;
	unsigned sourceless_functions, brief_processes, brief_threads, timelines;
	struct recorded_task *many_processes; /* the row that late processes share */
	uint64_t shortened_stacks, unnamed_functions;

	struct holding footprint;
	struct holding outside;
	struct holding nowhere; /* what is outside even the widened scope */
	const struct tally *peak_setter;
	double unexplained_bytes_per_sec;
	double queued_sec; /* of the idle time, what went to threads that waited only for a CPU */
	GHashTable *probed_imports;
};

struct recording *recording_create(const struct scope *scope);
void recording_destroy(struct recording *recording);

/* Turns a moment of CLOCK_MONOTONIC into the time for which the capture had been on. */
int64_t recording_time(const struct recording *recording, int64_t time_ns);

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

/* The tally of the same thread, with native frames inside that stack. They are innermost first. */
struct tally *recording_add_native(struct recording *recording, struct tally *tally,
				   struct native_function *const *frames, guint depth);
/* The tally for a stack of another recording. */
struct tally *recording_carry(struct recording *recording, struct recorded_task *thread,
			      const struct recorded_stack *stack);

bool recording_has_chosen(const struct recording *recording);
/* After recording->chosen has changed: charges every stack anew, and what it holds. */
void recording_judge_again(struct recording *recording, int64_t time_ns);

/* These may return a shared row, whose id is 0. A task is `lasting` after LASTING_NS. */
struct recorded_task *recording_add_process(struct recording *recording, uint32_t pid,
					    const char *command, bool lasting);
struct recorded_task *recording_add_thread(struct recording *recording,
					   struct recorded_task *process, uint32_t tid,
					   bool lasting);
void recording_end_thread(struct recording *recording, struct recorded_task *thread, bool is_first,
			  int64_t life_ns);
/* Adds to the timeline of the tally's thread. `from_ns` is a moment of CLOCK_MONOTONIC. */
void recording_add_activity(struct recording *recording, struct tally *tally,
			    enum thread_activity what, int64_t from_ns, int64_t duration_ns);
void recording_add_native_leaf(const struct tally *tally, struct native_function *leaf,
			       int64_t cpu_ns);

/* For the sampler, which knows only what a whole process holds. */
void recording_hold_resident(struct recording *recording, struct recorded_task *process,
			     int64_t change, int64_t time_ns);
/* Takes what a tally holds out of its stack's accounts (-1), or puts it in (+1). */
void recording_move_holdings(struct recording *recording, const struct tally *tally, int sign,
			     int64_t time_ns);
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
/* Its lines, each with a newline; none if it cannot be read. The file owns them. */
const GPtrArray *recorded_file_text(struct recorded_file *file);
void recorded_file_destroy(void *file);
struct location *recording_native_location(struct recording *recording,
					   const struct native_function *native);
/* The location that stands for one of another recording. */
struct location *recording_carry_location(struct recording *recording,
					  const struct location *other);
/* Sets function->standing. */
void recording_judge(const struct recording *recording, struct function *function);
/* Returns the set's member that equals `key`, after adding a copy of `key` if there is none. */
void *intern(GHashTable *set, const void *key, size_t size);

#endif
