#include "profile/profile.h"

#include <jansson.h>

const char *const metric_names[METRICS] = {
	[PYTHON_SEC] = "python_sec",
	[NATIVE_SEC] = "native_sec",
	[KERNEL_SEC] = "kernel_sec",
	[WAIT_SEC] = "wait_sec",
	[IDLE_SEC] = "idle_sec",
	[OVERHEAD_SEC] = "overhead_sec",
	[GIL_WAIT_SEC] = "gil_wait_sec",
	[GIL_BLOCKING_SEC] = "gil_blocking_sec",
	[GC_SEC] = "gc_sec",
	[GC_COUNT] = "gc_count",
	[IMPORT_SEC] = "import_sec",
	[INFERRED_SEC] = "inferred_sec",
	[AWAIT_SEC] = "await_sec",
	[COPY_SEC] = "copy_sec",
	[COPY_MB] = "copy_mb",
	[MALLOC_MB] = "n_malloc_mb",
	[PYTHON_MALLOC_MB] = "python_malloc_mb",
	[ESTIMATED_MALLOC_MB] = "estimated_malloc_mb",
	[MALLOCS] = "n_mallocs",
	[HELD_MB] = "held_mb",
	[RESIDENT_MB] = "resident_mb",
	[GPU_SEC] = "gpu_sec",
	[GPU_OBSERVED_SEC] = "gpu_observed_sec",
	[GPU_MB_SEC] = "gpu_mb_sec",
	[GPU_PEAK_MB] = "n_gpu_peak_memory_mb",
	[PEAK_MB] = "n_peak_mb",
	[AVERAGE_MB] = "n_avg_mb",
	[GC_MAX_PAUSE_SEC] = "gc_max_pause_sec",
	[AWAIT_PEAK_TASKS] = "n_async_concurrency_peak",
	[AWAIT_MEAN_TASKS] = "n_async_concurrency_mean",
};

void figures_add(struct figures *sum, const struct figures *more)
{
	for (int metric = 0; metric < METRICS; metric++)
		sum->of[metric] = metric < GC_MAX_PAUSE_SEC
					  ? sum->of[metric] + more->of[metric]
					  : MAX(sum->of[metric], more->of[metric]);
}

double figures_cpu_sec(const struct figures *figures)
{
	return figures->of[PYTHON_SEC] + figures->of[NATIVE_SEC] + figures->of[KERNEL_SEC];
}

double figures_time_sec(const struct figures *figures)
{
	return figures_cpu_sec(figures) + figures->of[IDLE_SEC];
}

static void row_clear(void *data)
{
	struct row *row = data;
	g_free(row->name);
	if (row->held)
		g_array_unref(row->held);
	if (row->task_names)
		g_ptr_array_unref(row->task_names);
	if (row->native_leaves)
		g_array_unref(row->native_leaves);
}

static void source_file_destroy(void *data)
{
	struct source_file *file = data;
	g_free(file->path);
	g_free(file->warning);
	g_ptr_array_unref(file->text);
	g_array_unref(file->lines);
	g_array_unref(file->functions);
	g_free(file);
}

static void frame_clear(void *frame)
{
	g_free(((struct frame *)frame)->file);
	g_free(((struct frame *)frame)->function);
}

static void stack_clear(void *stack)
{
	g_array_unref(((struct stack *)stack)->frames);
}

static void task_clear(void *data)
{
	struct task *task = data;
	g_free(task->name);
	if (task->slices)
		g_array_unref(task->slices);
}

static void native_leaf_clear(void *leaf)
{
	g_free(((struct native_leaf *)leaf)->module);
	g_free(((struct native_leaf *)leaf)->function);
}

static void leak_clear(void *data)
{
	struct leak *leak = data;
	g_free(leak->file);
	g_free(leak->evidence);
	g_array_unref(leak->frames);
}

static void import_clear(void *import)
{
	g_free(((struct import *)import)->module);
}

static void loss_clear(void *loss)
{
	g_free(((struct loss *)loss)->cause);
}

static GArray *owning_array(size_t element_size, GDestroyNotify clear)
{
	GArray *array = g_array_new(FALSE, TRUE, (guint)element_size);
	g_array_set_clear_func(array, clear);
	return array;
}

GArray *native_leaves_create(void)
{
	return owning_array(sizeof(struct native_leaf), native_leaf_clear);
}

struct profile *profile_create(void)
{
	struct profile *profile = g_new0(struct profile, 1);
	profile->command = g_ptr_array_new_with_free_func(g_free);
	profile->trust.losses = owning_array(sizeof(struct loss), loss_clear);
	profile->trust.notes = g_ptr_array_new_with_free_func(g_free);
	profile->footprint = owning_array(sizeof(struct point), NULL);
	profile->leaks = owning_array(sizeof(struct leak), leak_clear);
	profile->growth.candidates = owning_array(sizeof(struct frame), frame_clear);
	profile->imports = owning_array(sizeof(struct import), import_clear);
	profile->files = g_ptr_array_new_with_free_func(source_file_destroy);
	profile->processes = owning_array(sizeof(struct task), task_clear);
	profile->threads = owning_array(sizeof(struct task), task_clear);
	profile->frames = owning_array(sizeof(struct frame), frame_clear);
	profile->stacks = owning_array(sizeof(struct stack), stack_clear);
	return profile;
}

void profile_destroy(struct profile *profile)
{
	if (!profile)
		return;
	struct environment *environment = &profile->environment;
	char *strings[] = { profile->program,         profile->peak_file,
			    environment->profiler,    environment->python,
			    environment->kernel,      environment->machine,
			    environment->cpu,         environment->git_commit,
			    profile->trust.gc_source, profile->trust.import_source };
	for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
		g_free(strings[i]);
	GArray *arrays[] = { profile->trust.losses, profile->footprint,
			     profile->processes,    profile->threads,
			     profile->frames,       profile->stacks,
			     profile->leaks,        profile->growth.candidates,
			     profile->imports };
	for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
		g_array_unref(arrays[i]);
	g_ptr_array_unref(profile->command);
	g_ptr_array_unref(profile->trust.notes);
	g_ptr_array_unref(profile->files);
	json_decref(profile->runs);
	g_free(profile);
}

struct source_file *profile_add_file(struct profile *profile, const char *path)
{
	struct source_file *file = g_new0(struct source_file, 1);
	file->path = g_strdup(path);
	file->text = g_ptr_array_new_with_free_func(g_free);
	file->lines = owning_array(sizeof(struct row), row_clear);
	file->functions = owning_array(sizeof(struct row), row_clear);
	g_ptr_array_add(profile->files, file);
	return file;
}

void profile_add_note(struct profile *profile, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_autofree char *note = g_utf8_make_valid(text, -1);
	if (!g_ptr_array_find_with_equal_func(profile->trust.notes, note, g_str_equal, NULL))
		g_ptr_array_add(profile->trust.notes, g_steal_pointer(&note));
}

void profile_add_loss(struct profile *profile, const char *cause, uint64_t count)
{
	struct loss loss = { g_strdup(cause), count };
	g_array_append_val(profile->trust.losses, loss);
}

static int fastest_first(const void *left, const void *right)
{
	return COMPARE(((const struct leak *)right)->mb_per_sec,
		       ((const struct leak *)left)->mb_per_sec);
}

void profile_sort_leaks(struct profile *profile)
{
	g_array_sort(profile->leaks, fastest_first);
}

struct figures source_file_totals(const struct source_file *file)
{
	struct figures sum = { 0 };
	for (guint i = 0; i < file->lines->len; i++)
		figures_add(&sum, &g_array_index(file->lines, struct row, i).figures);
	return sum;
}

double profile_percent(const struct profile *profile, double seconds)
{
	double whole = figures_time_sec(&profile->totals);
	return whole > 0 ? MIN(100 * seconds / whole, 100) : 0;
}
