/* A finished profile: what a capture yields, what a saved one holds, and all a report knows. */
#ifndef SCALENE_PROFILE_PROFILE_H
#define SCALENE_PROFILE_PROFILE_H

#include "profile/heap.h"
#include "profile/metrics.h"
#include "profile/stalls.h"
#include "profile/termination.h"

/* Code beyond this line of a file is charged to its caller. */
#define MAX_SOURCE_LINES 1000000
/* Past these, new stacks keep only their charged frame, and new tasks share one row. */
#define MAX_STACKS 250000
#define MAX_PROCESS_ROWS 4096
#define MAX_THREAD_ROWS 4096
/* Past this, new operations of a kind share one row. */
#define MAX_OPERATIONS 50000
#define FURTHER_OPERATIONS "(further operations)"
/* Of the asyncio tasks that await on one line. */
#define MAX_TASK_NAMES 100
/* Of an installed program's packages, and of its launchers. */
#define MAX_INSTALLED_NAMES 64
/* Less may be the error of sampling, or the data of libraries as they are loaded. */
#define MIN_UNATTRIBUTED_GROWTH_MB 8

struct point {
	int64_t time_ns;
	double mb;
};

/* A C function in which samples of a line's native time were taken. */
struct native_leaf {
	char *module, *function;
	double seconds;
};

/* A line or a function. */
struct row {
	uint32_t line;
	char *name; /* NULL for a line */
	struct figures figures;
	GArray *held;          /* struct point; NULL if it never held much */
	GPtrArray *task_names; /* char *; NULL unless tasks were suspended here */
	GArray *native_leaves; /* the few busiest, in order; NULL if none. Only lines have them */
};

struct source_file {
	char *path;
	GPtrArray *text;   /* char *, each line with its newline; covers every row */
	char *warning;     /* why the text may be missing or wrong, or NULL */
	GArray *lines;     /* struct row, by line number, only those with figures */
	GArray *functions; /* struct row, by first line */
};

/* A native frame has its library as the file, and no line. With no symbol it is "libz.so.1+0x4f20".
 */
struct frame {
	char *file, *function;
	uint32_t line;
	bool native;
	bool compiled;   /* a native one that mypyc or Cython made from Python */
	uint64_t offset; /* of a native function in its library */
};

/* What reports show for the frames of a stack that has none. */
#define NO_FRAMES "[no Python frames]"

enum operation_kind {
	OPERATION_HTTP,
	OPERATION_TASK,
	OPERATION_TEST,
	OPERATION_KINDS,
};

/* As in the JSON. */
extern const char *const operation_kind_names[OPERATION_KINDS];
/* Returns OPERATION_KINDS for a name that we do not know. */
enum operation_kind operation_kind_named(const char *name);

/* An endpoint, a background task or a test, with all that was done for it. */
struct operation {
	enum operation_kind kind;
	char *name;
	struct figures figures;
};

/* What one thread did under one stack, for one operation. */
struct stack {
	uint32_t thread; /* index in profile->threads */
	uint32_t
		operation; /* 0 for none; otherwise one more than an index in profile->operations */
	GArray *frames; /* uint32_t indexes in profile->frames, outermost first; native ones last */
	struct figures figures;
};

/* These do not overlap: waiting leaves out the GIL, and the CPU's states leave out the collector.
 */
enum thread_activity {
	ACTIVITY_PYTHON,
	ACTIVITY_NATIVE,
	ACTIVITY_KERNEL,
	ACTIVITY_WAITING,
	ACTIVITY_GIL,
	ACTIVITY_GC,
	ACTIVITIES,
};

/* What a thread did in one profile->slice_sec of the run. */
struct time_slice {
	float seconds[ACTIVITIES];
	int32_t stack; /* the one that it was mostly under: an index in profile->stacks, or -1 */
};

/* The roles of a process of which no more is known. */
#define ROLE_MAIN "main"
#define ROLE_CHILD "child"

/* A process or a thread. */
struct task {
	uint32_t id;      /* PID or TID; 0 for a row that stands for many */
	uint32_t process; /* for a thread, an index in profile->processes */
	char *name;
	struct figures figures;
	GArray *slices; /* struct time_slice; NULL for a process, or a thread with no timeline */
	uint32_t first_slice;           /* how many slices of the run came before those */
	char *role;                     /* of a process, such as "pool worker"; or NULL */
	struct termination termination; /* of a process */
};

struct leak {
	char *file;
	uint32_t line;
	double likelihood, mb_per_sec;
	char *evidence; /* "blocks", "sampled blocks" or "pages" */
	GArray *frames; /* as in struct stack */
};

/* Pages go to whichever line needs room next, so they are weaker evidence. */
static inline bool leak_is_of_blocks(const struct leak *leak)
{
	return strcmp(leak->evidence, "pages") != 0;
}

struct import {
	char *module;
	double total_sec, self_sec;
};

struct loss {
	char *cause;
	uint64_t count;
};

/* How a capture saw allocations. */
enum allocation_source {
	ALLOCATIONS_UNSEEN,   /* no line has memory */
	ALLOCATIONS_MAPPINGS, /* the kernel's mappings and page faults alone */
	ALLOCATIONS_PROBES,   /* those, and probes on malloc for some or all of the run */
	ALLOCATIONS_PRELOAD,  /* blocks of every size, sampled inside the process */
	ALLOCATION_SOURCES,
};

/* As in the JSON. The first is NULL. */
extern const char *const allocation_source_names[ALLOCATION_SOURCES];
/* For a capture with no preloaded library, or a saved one that does not name its source. */
enum allocation_source allocation_source_by_coverage(double allocation_coverage);
/* Returns `otherwise` for NULL, or a name that we do not know. */
enum allocation_source allocation_source_named(const char *name, enum allocation_source otherwise);

/* What runs in the kernel for every process on the host. */
enum cost {
	COST_CLOCK,
	COST_SWITCHES,
	COST_CALLS,
	COST_FAULTS,
	COSTS,
};
extern const char *const cost_names[COSTS];

struct trust {
	uint64_t samples;
	GArray *losses; /* struct loss */
	enum allocation_source allocation_source;
	double allocation_coverage, copy_coverage;
	uint64_t copy_threshold_bytes;
	double cost_sec[COSTS]; /* on the CPU that paid most; all 0 if it is not known */
	bool is_estimate[METRICS];
	bool is_lower_bound[METRICS];
	bool scope_widened;
	bool from_user_space; /* sampled without BPF */
	bool gpu_is_device_wide;
	char *gc_source, *import_source;
	GPtrArray *notes; /* char * */
	/* Of a sum of profiles. The notes say both in words. */
	char *count_note;       /* the one that counts the inputs, or NULL */
	GPtrArray *differences; /* char *: between their environments, as "CPU: A and B" */
};

/* Each string may be NULL. */
struct environment {
	char *profiler, *python, *kernel, *machine, *cpu, *git_commit;
	uint64_t cpu_count;
	double sampling_period_sec;
	double first_period_sec; /* 0 unless the clock slowed */
};

/* Anonymous memory by the kernel's count, each page once. All 0 if it was not measured. */
struct resident {
	double start_mb, peak_mb, end_mb;
	double shared_mb; /* shared memory, at the end */
};

/* What the command lines say of a program that is installed as its libraries are. */
struct installed_program {
	GPtrArray *packages;  /* char *: top-level names, which need not all exist */
	GPtrArray *launchers; /* char *: the paths of console scripts */
	bool is_hosted;       /* by a server or a test runner, which is no part of it */
};

void installed_program_init(struct installed_program *program);
void installed_program_clear(struct installed_program *program);
/* Adds to one of its arrays. Returns false if it was there, or MAX_INSTALLED_NAMES are. */
bool installed_program_add(GPtrArray *names, const char *name);
void installed_program_merge(struct installed_program *sum, const struct installed_program *more);

struct profile {
	GPtrArray *command; /* char * */
	char *program;      /* the script's path, or NULL */
	GPtrArray *labels;  /* char *, as "service.name=shop": those that an agent gave it */
	struct installed_program installed;
	bool attached;
	bool has_memory; /* by line. Without it, any footprint is resident memory */
	bool has_gpu;
	bool is_heap_only;     /* nothing was sampled */
	bool bare_for_scalene; /* loaded without Scalene's stacks and bounds, so a copy has none */
	double start_epoch_sec, start_monotonic_sec, elapsed_sec;
	double slice_sec; /* of the threads' timelines; 0 if there are none */
	struct environment environment;
	struct trust trust;

	struct figures totals;
	struct figures outside;
	struct figures
		unattributed; /* memory in RAM that has no stack; all 0 if it was not counted */
	struct resident resident;
	struct heap *heap; /* or NULL */
	GArray *footprint; /* struct point */
	char *peak_file;   /* where the footprint's peak was set, or NULL */
	uint64_t peak_line;
	double peak_python_fraction;

	GArray *leaks; /* struct leak, fastest first */
	struct {
		double mb_per_sec;
		GArray *candidates;     /* struct frame, with no function */
	} growth;                       /* that no leak explains */
	GArray *imports;                /* struct import, slowest first */
	GArray *stalls;                 /* struct stall, the most time first */
	struct termination termination; /* of the program that was launched or attached to */

	GPtrArray *files;   /* struct source_file *, busiest first */
	GArray *processes;  /* struct task */
	GArray *threads;    /* struct task */
	GArray *frames;     /* struct frame */
	GArray *stacks;     /* struct stack */
	GArray *operations; /* struct operation, in no order */

	struct json_t *runs; /* what profile/runs.h keeps of each run of --repeat, or NULL */
};

/* The profile owns every string and array in it. All of its text is valid UTF-8. */
struct profile *profile_create(void);
void profile_destroy(struct profile *profile);

struct source_file *profile_add_file(struct profile *profile, const char *path);
/* Leaves it with none. */
GPtrArray *profile_take_files(struct profile *profile);
/* For row->native_leaves. It frees the strings of its elements. */
GArray *native_leaves_create(void);
/* Adds a sentence for the reader, unless it is there already. */
void profile_add_note(struct profile *profile, const char *format, ...) G_GNUC_PRINTF(2, 3);
void profile_add_loss(struct profile *profile, const char *cause, uint64_t count);

static inline const struct frame *profile_frame(const struct profile *profile, uint32_t index)
{
	return &g_array_index(profile->frames, struct frame, index);
}

/* NULL if the stack is tied to none. */
static inline const struct operation *stack_operation(const struct profile *profile,
						      const struct stack *stack)
{
	return stack->operation
		       ? &g_array_index(profile->operations, struct operation, stack->operation - 1)
		       : NULL;
}

static inline bool profile_has_unattributed(const struct profile *profile)
{
	return profile->unattributed.of[PEAK_MB] > 0 || profile->unattributed.of[IN_USE_MB] > 0;
}

static inline bool profile_has_copies(const struct profile *profile)
{
	return profile->has_memory && !profile->trust.from_user_space;
}

bool same_strings(const GPtrArray *first, const GPtrArray *second);
void profile_sort_leaks(struct profile *profile);

/* Whether what grows is memory that has no stack, so that no line is a candidate. */
bool profile_growth_is_unattributed(const struct profile *profile);

/* NULL for a line with no figures. */
struct row *source_file_line(const struct source_file *file, uint32_t line);
/* For each of profile->frames, the row of its line, or NULL. Free the array with g_free(). */
const struct row **profile_rows_of_frames(const struct profile *profile);
/* Whether it is a lambda or a comprehension, which counts towards a caller in its own file. */
bool frame_is_part_of(const struct frame *frame, const struct frame *caller);
struct figures source_file_totals(const struct source_file *file);
/* Returns `seconds` as a percentage of the profile's CPU and idle time. */
double profile_percent(const struct profile *profile, double seconds);
/* The same, of its CPU time alone. */
double profile_cpu_percent(const struct profile *profile, double seconds);

#endif
