#include "profile/recording.h"

#include <errno.h>

#include "profile/imports.h"

static guint hash_pair(const void *pointer, uintptr_t number)
{
	return (guint)(((uintptr_t)pointer * 31 + number) * 0x9e3779b97f4a7c15ULL >> 32);
}

static guint function_hash(const void *key)
{
	const struct function *function = key;
	return hash_pair(function->file, function->first_line) ^ g_str_hash(function->name);
}

static gboolean function_equal(const void *left, const void *right)
{
	const struct function *a = left;
	const struct function *b = right;
	return a->file == b->file && a->first_line == b->first_line &&
	       strcmp(a->name, b->name) == 0;
}

static guint location_hash(const void *key)
{
	const struct location *location = key;
	return hash_pair(location->function, location->line);
}

static gboolean location_equal(const void *left, const void *right)
{
	const struct location *a = left;
	const struct location *b = right;
	return a->function == b->function && a->line == b->line;
}

static guint line_hash(const void *key)
{
	const struct recorded_line *line = key;
	return hash_pair(line->file, line->line);
}

static gboolean line_equal(const void *left, const void *right)
{
	const struct recorded_line *a = left;
	const struct recorded_line *b = right;
	return a->file == b->file && a->line == b->line;
}

static guint stack_hash(const void *key)
{
	return ((const struct recorded_stack *)key)->hash;
}

static gboolean stack_equal(const void *left, const void *right)
{
	const struct recorded_stack *a = left;
	const struct recorded_stack *b = right;
	return a->depth == b->depth &&
	       (!a->depth || memcmp(a->locations, b->locations, a->depth * sizeof(void *)) == 0);
}

static guint tally_hash(const void *key)
{
	const struct tally *tally = key;
	return hash_pair(tally->stack, (uintptr_t)tally->thread);
}

static gboolean tally_equal(const void *left, const void *right)
{
	const struct tally *a = left;
	const struct tally *b = right;
	return a->stack == b->stack && a->thread == b->thread;
}

static void file_destroy(void *data)
{
	struct recorded_file *file = data;
	filesystem_unref(file->filesystem);
	if (file->bytes)
		g_string_free(file->bytes, TRUE);
	g_free(file->path);
	g_free(file->display_path);
	g_free(file->warning);
	g_free(file);
}

static void account_clear(struct account *account)
{
	holding_clear(&account->all);
	holding_clear(&account->measured);
	holding_clear(&account->mapped);
}

static void function_destroy(void *data)
{
	struct function *function = data;
	account_clear(&function->account);
	g_free(function->module);
	g_free(function->name);
	g_free(function);
}

static void line_destroy(void *data)
{
	struct recorded_line *line = data;
	account_clear(&line->account);
	if (line->awaits.names)
		g_ptr_array_unref(line->awaits.names);
	g_free(line);
}

static void stack_destroy(void *stack)
{
	g_free(((struct recorded_stack *)stack)->locations);
	g_free(stack);
}

static void task_destroy(void *data)
{
	struct recorded_task *task = data;
	holding_clear(&task->holding);
	g_free(task->task.name);
	g_free(task);
}

struct recording *recording_create(const struct scope *scope)
{
	struct recording *recording = g_new0(struct recording, 1);
	recording->scope = scope;
	recording->files = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, file_destroy);
	recording->functions =
		g_hash_table_new_full(function_hash, function_equal, function_destroy, NULL);
	recording->locations = g_hash_table_new_full(location_hash, location_equal, g_free, NULL);
	recording->lines = g_hash_table_new_full(line_hash, line_equal, line_destroy, NULL);
	recording->stacks = g_hash_table_new_full(stack_hash, stack_equal, stack_destroy, NULL);
	recording->tally_index = g_hash_table_new(tally_hash, tally_equal);
	recording->probed_imports = imports_create();
	recording->tallies = g_ptr_array_new_with_free_func(g_free);
	recording->processes = g_ptr_array_new_with_free_func(task_destroy);
	recording->threads = g_ptr_array_new_with_free_func(task_destroy);
	return recording;
}

void recording_destroy(struct recording *recording)
{
	if (!recording)
		return;
	GHashTable *tables[] = { recording->files,         recording->functions,
				 recording->locations,     recording->lines,
				 recording->stacks,        recording->tally_index,
				 recording->probed_imports };
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		g_hash_table_unref(tables[i]);
	g_ptr_array_unref(recording->tallies);
	g_ptr_array_unref(recording->processes);
	g_ptr_array_unref(recording->threads);
	holding_clear(&recording->footprint);
	holding_clear(&recording->outside);
	holding_clear(&recording->nowhere);
	g_free(recording);
}

/* Returns the set's member that equals `key`, after adding a copy of `key` if there is none. */
static void *intern(GHashTable *set, const void *key, size_t size)
{
	void *member = g_hash_table_lookup(set, key);
	if (!member) {
		member = g_memdup2(key, size);
		g_hash_table_add(set, member);
	}
	return member;
}

static const char *why_unreadable(int code)
{
	if (code == EFBIG)
		return "it is larger than 64 MB";
	return code == EINVAL ? "it is not a regular file" : g_strerror(code);
}

void recorded_file_load(struct recorded_file *file)
{
	if (!file->filesystem)
		return;
	bool modified = false;
	if (file->path[0] == '<')
		file->warning = g_strdup("source not available: this code came from no file");
	else if (!(file->bytes = filesystem_read(file->filesystem, file->path, &modified)))
		file->warning = g_strdup_printf("source not available: %s", why_unreadable(errno));
	else if (modified)
		file->warning = g_strdup("this file was modified after the program started, so the "
					 "text may not be the code that ran");
	g_clear_pointer(&file->filesystem, filesystem_unref);
}

static struct recorded_file *file_for(struct recording *recording, const struct code_origin *origin)
{
	g_autofree char *path = filesystem_resolve(origin->filesystem, origin->filename);
	struct recorded_file *file = g_hash_table_lookup(recording->files, path);
	if (file)
		return file;
	file = g_new0(struct recorded_file, 1);
	/* Escapes keep two names apart where replacement characters would not. */
	file->display_path =
		g_utf8_validate(path, -1, NULL) ? g_strdup(path) : g_strescape(path, NULL);
	file->path = g_steal_pointer(&path);
	file->filesystem = filesystem_ref(origin->filesystem);
	g_hash_table_insert(recording->files, file->path, file);
	return file;
}

struct function *recording_function(struct recording *recording, const struct code_origin *origin)
{
	struct function key = { .file = file_for(recording, origin),
				.name = (char *)origin->name,
				.first_line = CLAMP(origin->first_line, 1, MAX_SOURCE_LINES) };
	struct function *function = intern(recording->functions, &key, sizeof(key));
	if (function->name != origin->name)
		return function;
	function->name = g_strdup(origin->name);
	function->standing =
		scope_judge(recording->scope, key.file->path, origin->name, origin->launchers);
	if (strcmp(origin->name, "<module>") == 0)
		function->module = imports_module_name(origin->filesystem, key.file->path);
	/* Now, because by the end it may have been edited or removed. */
	if (function->standing == IN_SCOPE)
		recorded_file_load(key.file);
	return function;
}

struct location *recording_location(struct recording *recording, struct function *function,
				    uint32_t line)
{
	struct location key = { .function = function, .line = line };
	return intern(recording->locations, &key, sizeof(key));
}

/* Returns the index of the frame to charge, or `depth` if there is none. */
static guint charged_frame(struct location **locations, guint depth)
{
	guint best = depth;
	enum standing best_standing = EXCLUDED;
	for (guint i = 0; i < depth && best_standing != IN_SCOPE; i++) {
		const struct location *location = locations[i];
		if (location->function->standing < best_standing && location->line >= 1 &&
		    location->line <= MAX_SOURCE_LINES) {
			best = i;
			best_standing = location->function->standing;
		}
	}
	return best;
}

/* Lambdas and comprehensions count towards the nearest named function in their file. */
static struct function *named_function(struct location **locations, guint depth)
{
	for (guint i = 0; i < depth; i++) {
		struct function *function = locations[i]->function;
		if (function->file != locations[0]->function->file)
			continue;
		if (function->module)
			return NULL;
		if (!g_str_has_suffix(function->name, ">"))
			return function;
	}
	return NULL;
}

static struct recorded_stack stack_key(struct location **locations, guint depth)
{
	struct recorded_stack key = { .locations = locations, .depth = depth };
	for (guint i = 0; i < depth; i++)
		key.hash = hash_pair(locations[i], key.hash);
	return key;
}

static struct recorded_stack *stack_for(struct recording *recording, struct location **locations,
					guint depth)
{
	struct recorded_stack key = stack_key(locations, depth);
	struct recorded_stack *stack = g_hash_table_lookup(recording->stacks, &key);
	if (stack)
		return stack;

	guint charged = charged_frame(locations, depth);
	if (charged < depth) {
		const struct location *location = locations[charged];
		struct recorded_line line = { .file = location->function->file,
					      .line = location->line };
		key.line = intern(recording->lines, &line, sizeof(line));
		key.function = named_function(locations + charged, depth - charged);
		key.in_scope = location->function->standing == IN_SCOPE;
	}
	key.locations = g_memdup2(locations, depth * sizeof(void *));
	recording->stack_frames += depth;
	return intern(recording->stacks, &key, sizeof(key));
}

static struct tally *find_tally(const struct recording *recording, struct recorded_task *thread,
				struct location **locations, guint depth)
{
	struct recorded_stack stack = stack_key(locations, depth);
	struct tally key = { .stack = g_hash_table_lookup(recording->stacks, &stack),
			     .thread = thread };
	return key.stack ? g_hash_table_lookup(recording->tally_index, &key) : NULL;
}

struct tally *recording_tally(struct recording *recording, struct recorded_task *thread,
			      struct location **locations, guint depth)
{
	struct tally *tally = find_tally(recording, thread, locations, depth);
	if (!tally && depth > 1 &&
	    (recording->tallies->len >= MAX_STACKS ||
	     recording->stack_frames >= MAX_STACK_FRAMES_IN_ALL)) {
		guint charged = charged_frame(locations, depth);
		recording->shortened_stacks++;
		locations += charged;
		depth = charged < depth;
		tally = find_tally(recording, thread, locations, depth);
	}
	if (tally)
		return tally;

	tally = g_new0(struct tally, 1);
	tally->stack = stack_for(recording, locations, depth);
	tally->thread = thread;
	g_hash_table_add(recording->tally_index, tally);
	g_ptr_array_add(recording->tallies, tally);
	return tally;
}

static struct recorded_task *add_task(GPtrArray *tasks, uint32_t id, const char *name)
{
	struct recorded_task *task = g_new0(struct recorded_task, 1);
	task->task.id = id;
	task->task.name = g_utf8_make_valid(name, -1);
	task->index = tasks->len;
	g_ptr_array_add(tasks, task);
	return task;
}

struct recorded_task *recording_add_process(struct recording *recording, uint32_t pid,
					    const char *command)
{
	GPtrArray *processes = recording->processes;
	if (processes->len < MAX_PROCESS_ROWS)
		return add_task(processes, pid, command);
	if (processes->len == MAX_PROCESS_ROWS)
		add_task(processes, 0, "(further processes)");
	return processes->pdata[MAX_PROCESS_ROWS];
}

struct recorded_task *recording_add_thread(struct recording *recording,
					   struct recorded_task *process, uint32_t tid)
{
	bool has_room = recording->threads->len < MAX_THREAD_ROWS;
	if (!has_room && process->many_threads)
		return process->many_threads;
	struct recorded_task *thread =
		has_room ? add_task(recording->threads, tid, "")
			 : add_task(recording->threads, 0, "(further threads)");
	thread->process = process;
	thread->task.process = process->index;
	if (!has_room)
		process->many_threads = thread;
	return thread;
}
