/* A finished profile: what a capture yields, what the JSON file holds, and all a report knows. */
#ifndef SCALENE_PROFILE_PROFILE_H
#define SCALENE_PROFILE_PROFILE_H

#include "util/util.h"

/* Code beyond this line of a file is charged to its caller. */
#define MAX_SOURCE_LINES 1000000

/* docs/profile-format.md defines each one. */
enum metric {
	PYTHON_SEC,
	NATIVE_SEC,
	KERNEL_SEC,
	WAIT_SEC,
	IDLE_SEC,
	OVERHEAD_SEC,
	GIL_WAIT_SEC,
	GIL_BLOCKING_SEC,
	GC_SEC,
	GC_COUNT,
	IMPORT_SEC,
	INFERRED_SEC,
	AWAIT_SEC,
	COPY_SEC,
	COPY_MB,
	MALLOC_MB,
	PYTHON_MALLOC_MB,
	ESTIMATED_MALLOC_MB,
	MALLOCS,
	HELD_MB,
	RESIDENT_MB,
	GPU_SEC,          /* utilisation times seconds */
	GPU_OBSERVED_SEC, /* the time over which the GPU's figures were taken */
	GPU_MB_SEC,       /* its memory times seconds */
	PEAK_MB,
	AVERAGE_MB,
	/* From here on, the figure for a whole is the largest of its parts. */
	GC_MAX_PAUSE_SEC,
	AWAIT_PEAK_TASKS,
	AWAIT_MEAN_TASKS,
	GPU_PEAK_MB,
	METRICS,
};

/* The name of each metric's JSON field. */
extern const char *const metric_names[METRICS];

struct figures {
	double of[METRICS];
};

void figures_add(struct figures *sum, const struct figures *more);
double figures_cpu_sec(const struct figures *figures);
/* CPU time plus idle time: the amount that the percentages are shares of. */
double figures_time_sec(const struct figures *figures);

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
	uint64_t offset; /* of a native function in its library */
};

/* What reports show for the frames of a stack that has none. */
#define NO_FRAMES "[no Python frames]"

/* What one thread did under one stack. */
struct stack {
	uint32_t thread; /* index in profile->threads */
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

/* A process or a thread. */
struct task {
	uint32_t id;      /* PID or TID; 0 for a row that stands for many */
	uint32_t process; /* for a thread, an index in profile->processes */
	char *name;
	struct figures figures;
	GArray *slices; /* struct time_slice; NULL for a process, or a thread with no timeline */
	uint32_t first_slice; /* how many slices of the run came before those */
};

struct leak {
	char *file;
	uint32_t line;
	double likelihood, mb_per_sec;
	char *evidence; /* "blocks", "sampled blocks" or "pages" */
	GArray *frames; /* as in struct stack */
};

struct import {
	char *module;
	double total_sec, self_sec;
};

struct loss {
	char *cause;
	uint64_t count;
};

struct trust {
	uint64_t samples;
	GArray *losses; /* struct loss */
	double allocation_coverage, copy_coverage;
	uint64_t copy_threshold_bytes;
	bool is_estimate[METRICS];
	bool is_lower_bound[METRICS];
	bool scope_widened;
	bool from_user_space; /* sampled without BPF: the footprint is resident memory, and no
				 line's */
	bool gpu_is_device_wide;
	char *gc_source, *import_source;
	GPtrArray *notes; /* char * */
};

/* Each string may be NULL. */
struct environment {
	char *profiler, *python, *kernel, *machine, *cpu, *git_commit;
	uint64_t cpu_count;
	double sampling_period_sec;
};

struct profile {
	GPtrArray *command; /* char * */
	char *program;      /* the script's path, or NULL */
	bool attached;
	bool has_memory;
	bool has_gpu;
	bool bare_for_scalene; /* loaded without Scalene's stacks and bounds, so a copy has none */
	double start_epoch_sec, start_monotonic_sec, elapsed_sec;
	double slice_sec; /* of the threads' timelines; 0 if there are none */
	struct environment environment;
	struct trust trust;

	struct figures totals;
	struct figures outside;
	GArray *footprint; /* struct point */
	char *peak_file;   /* where the footprint's peak was set, or NULL */
	uint64_t peak_line;
	double peak_python_fraction;

	GArray *leaks; /* struct leak, fastest first */
	struct {
		double mb_per_sec;
		GArray *candidates; /* struct frame, with no function */
	} growth;                   /* that no leak explains */
	GArray *imports;            /* struct import, slowest first */

	GPtrArray *files;  /* struct source_file *, busiest first */
	GArray *processes; /* struct task */
	GArray *threads;   /* struct task */
	GArray *frames;    /* struct frame */
	GArray *stacks;    /* struct stack */

	struct json_t *runs; /* what profile/runs.h keeps of each run of --repeat, or NULL */
};

/* The profile owns every string and array in it. All of its text is valid UTF-8. */
struct profile *profile_create(void);
void profile_destroy(struct profile *profile);

struct source_file *profile_add_file(struct profile *profile, const char *path);
/* For row->native_leaves. It frees the strings of its elements. */
GArray *native_leaves_create(void);
/* Adds a sentence for the reader, unless it is there already. */
void profile_add_note(struct profile *profile, const char *format, ...) G_GNUC_PRINTF(2, 3);
void profile_add_loss(struct profile *profile, const char *cause, uint64_t count);

static inline const struct frame *profile_frame(const struct profile *profile, uint32_t index)
{
	return &g_array_index(profile->frames, struct frame, index);
}

void profile_sort_leaks(struct profile *profile);

struct figures source_file_totals(const struct source_file *file);
/* Returns `seconds` as a percentage of the profile's CPU and idle time. */
double profile_percent(const struct profile *profile, double seconds);

#endif
