#include "profile/profile.h"

#include <jansson.h>
#include <stdlib.h>

const char *const allocation_source_names[ALLOCATION_SOURCES] = {
	[ALLOCATIONS_MAPPINGS] = "mappings",
	[ALLOCATIONS_PROBES] = "probes",
	[ALLOCATIONS_PRELOAD] = "preload",
};

const char *const cost_names[COSTS] = {
	[COST_CLOCK] = "clock",
	[COST_SWITCHES] = "switches",
	[COST_CALLS] = "calls",
	[COST_FAULTS] = "faults",
};

enum allocation_source allocation_source_by_coverage(double allocation_coverage)
{
	return allocation_coverage > 0 ? ALLOCATIONS_PROBES : ALLOCATIONS_MAPPINGS;
}

enum allocation_source allocation_source_named(const char *name, enum allocation_source otherwise)
{
	for (int source = ALLOCATIONS_MAPPINGS; source < ALLOCATION_SOURCES; source++)
		if (g_strcmp0(name, allocation_source_names[source]) == 0)
			return source;
	return otherwise;
}

const char *const operation_kind_names[OPERATION_KINDS] = {
	[OPERATION_HTTP] = "http",
	[OPERATION_TASK] = "task",
	[OPERATION_TEST] = "test",
};

enum operation_kind operation_kind_named(const char *name)
{
	enum operation_kind kind = 0;
	while (kind < OPERATION_KINDS && strcmp(name, operation_kind_names[kind]) != 0)
		kind++;
	return kind;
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

static void operation_clear(void *operation)
{
	g_free(((struct operation *)operation)->name);
}

static void task_clear(void *data)
{
	struct task *task = data;
	g_free(task->name);
	g_free(task->role);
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

void installed_program_init(struct installed_program *program)
{
	*program = (struct installed_program){ g_ptr_array_new_with_free_func(g_free),
					       g_ptr_array_new_with_free_func(g_free), false };
}

void installed_program_clear(struct installed_program *program)
{
	g_ptr_array_unref(program->packages);
	g_ptr_array_unref(program->launchers);
}

bool installed_program_add(GPtrArray *names, const char *name)
{
	if (names->len >= MAX_INSTALLED_NAMES || !g_utf8_validate(name, -1, NULL) ||
	    g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
		return false;
	g_ptr_array_add(names, g_strdup(name));
	return true;
}

void installed_program_merge(struct installed_program *sum, const struct installed_program *more)
{
	for (guint i = 0; i < more->packages->len; i++)
		installed_program_add(sum->packages, more->packages->pdata[i]);
	for (guint i = 0; i < more->launchers->len; i++)
		installed_program_add(sum->launchers, more->launchers->pdata[i]);
	sum->is_hosted |= more->is_hosted;
}

struct profile *profile_create(void)
{
	struct profile *profile = g_new0(struct profile, 1);
	installed_program_init(&profile->installed);
	profile->command = g_ptr_array_new_with_free_func(g_free);
	profile->labels = g_ptr_array_new_with_free_func(g_free);
	profile->trust.losses = owning_array(sizeof(struct loss), loss_clear);
	profile->trust.notes = g_ptr_array_new_with_free_func(g_free);
	profile->trust.differences = g_ptr_array_new_with_free_func(g_free);
	profile->footprint = owning_array(sizeof(struct point), NULL);
	profile->leaks = owning_array(sizeof(struct leak), leak_clear);
	profile->growth.candidates = owning_array(sizeof(struct frame), frame_clear);
	profile->imports = owning_array(sizeof(struct import), import_clear);
	profile->stalls = stalls_create();
	profile->files = g_ptr_array_new_with_free_func(source_file_destroy);
	profile->processes = owning_array(sizeof(struct task), task_clear);
	profile->threads = owning_array(sizeof(struct task), task_clear);
	profile->frames = owning_array(sizeof(struct frame), frame_clear);
	profile->stacks = owning_array(sizeof(struct stack), stack_clear);
	profile->operations = owning_array(sizeof(struct operation), operation_clear);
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
			    profile->trust.gc_source, profile->trust.import_source,
			    profile->trust.count_note };
	for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
		g_free(strings[i]);
	GArray *arrays[] = { profile->trust.losses, profile->footprint,
			     profile->processes,    profile->threads,
			     profile->frames,       profile->stacks,
			     profile->leaks,        profile->growth.candidates,
			     profile->imports };
	for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
		g_array_unref(arrays[i]);
	g_array_unref(profile->stalls);
	g_array_unref(profile->operations);
	g_ptr_array_unref(profile->command);
	g_ptr_array_unref(profile->labels);
	g_ptr_array_unref(profile->trust.notes);
	g_ptr_array_unref(profile->trust.differences);
	g_ptr_array_unref(profile->files);
	installed_program_clear(&profile->installed);
	heap_destroy(profile->heap);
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

GPtrArray *profile_take_files(struct profile *profile)
{
	GPtrArray *files = profile->files;
	profile->files = g_ptr_array_new_with_free_func(source_file_destroy);
	return files;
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

bool same_strings(const GPtrArray *first, const GPtrArray *second)
{
	bool same = first->len == second->len;
	for (guint i = 0; same && i < first->len; i++)
		same = strcmp(first->pdata[i], second->pdata[i]) == 0;
	return same;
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

bool profile_growth_is_unattributed(const struct profile *profile)
{
	return profile->growth.mb_per_sec > 0 && !profile->growth.candidates->len &&
	       profile->unattributed.of[HELD_MB] >= MIN_UNATTRIBUTED_GROWTH_MB;
}

static int compare_lines(const void *left, const void *right)
{
	return COMPARE(((const struct row *)left)->line, ((const struct row *)right)->line);
}

struct row *source_file_line(const struct source_file *file, uint32_t line)
{
	return file->lines->len ? bsearch(&(struct row){ .line = line }, file->lines->data,
					  file->lines->len, sizeof(struct row), compare_lines)
				: NULL;
}

const struct row **profile_rows_of_frames(const struct profile *profile)
{
	g_autoptr(GHashTable) files = g_hash_table_new(g_str_hash, g_str_equal);
	for (guint i = 0; i < profile->files->len; i++) {
		struct source_file *file = profile->files->pdata[i];
		g_hash_table_insert(files, file->path, file);
	}
	const struct row **rows = g_new(const struct row *, profile->frames->len + 1);
	for (guint i = 0; i < profile->frames->len; i++) {
		const struct frame *frame = profile_frame(profile, i);
		const struct source_file *file = g_hash_table_lookup(files, frame->file);
		rows[i] = file ? source_file_line(file, frame->line) : NULL;
	}
	return rows;
}

bool frame_is_part_of(const struct frame *frame, const struct frame *caller)
{
	return !frame->native && g_str_has_suffix(frame->function, ">") &&
	       strcmp(frame->function, "<module>") != 0 && strcmp(frame->file, caller->file) == 0;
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

double profile_cpu_percent(const struct profile *profile, double seconds)
{
	double whole = figures_cpu_sec(&profile->totals);
	return whole > 0 ? MIN(100 * seconds / whole, 100) : 0;
}
