#include "profile/recording.h"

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
	if (line->native_leaves)
		g_hash_table_unref(line->native_leaves);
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
	g_free(task->activity);
	g_free(task->task.name);
	g_free(task);
}

struct recording *recording_create(const struct scope *scope)
{
	struct recording *recording = g_new0(struct recording, 1);
	recording->scope = scope;
	recording->files =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, recorded_file_destroy);
	recording->native_locations = g_hash_table_new(NULL, NULL);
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
	GHashTable *tables[] = { recording->files,          recording->functions,
				 recording->locations,      recording->lines,
				 recording->stacks,         recording->tally_index,
				 recording->probed_imports, recording->native_locations };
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

void *intern(GHashTable *set, const void *key, size_t size)
{
	void *member = g_hash_table_lookup(set, key);
	if (!member) {
		member = g_memdup2(key, size);
		g_hash_table_add(set, member);
	}
	return member;
}

int64_t recording_time(const struct recording *recording, int64_t time_ns)
{
	if (recording->paused_ns)
		time_ns = MIN(time_ns, recording->paused_ns);
	return MAX(time_ns - recording->start_ns - recording->off_ns, 0);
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

/*
 * Lambdas and comprehensions count towards the nearest named function in their file. Returns the
 * index of its frame, or 0 if there is none.
 */
static guint naming_frame(struct location **locations, guint depth)
{
	for (guint i = 0; i < depth; i++) {
		const struct function *function = locations[i]->function;
		if (function->file == locations[0]->function->file &&
		    (function->module || !g_str_has_suffix(function->name, ">")))
			return i;
	}
	return 0;
}

static void charge(struct recording *recording, struct recorded_stack *stack)
{
	guint charged = charged_frame(stack->locations, stack->depth);
	stack->line = NULL;
	stack->function = NULL;
	stack->in_scope = false;
	if (charged == stack->depth)
		return;
	struct location **from = stack->locations + charged;
	struct recorded_line line = { .file = from[0]->function->file, .line = from[0]->line };
	struct function *named = from[naming_frame(from, stack->depth - charged)]->function;
	stack->line = intern(recording->lines, &line, sizeof(line));
	stack->function = g_str_has_suffix(named->name, ">") ? NULL : named;
	stack->in_scope = from[0]->function->standing == IN_SCOPE;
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

	charge(recording, &key);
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
	struct tally *tally =
		recording->no_stacks ? NULL : find_tally(recording, thread, locations, depth);
	bool full = recording->tallies->len >= MAX_STACKS ||
		    recording->stack_frames >= MAX_STACK_FRAMES_IN_ALL;
	if (recording->no_stacks || (!tally && depth > 1 && full)) {
		guint charged = charged_frame(locations, depth);
		recording->shortened_stacks += !recording->no_stacks;
		locations += charged;
		depth = charged < depth ? 1 + naming_frame(locations, depth - charged) : 0;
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

struct tally *recording_add_native(struct recording *recording, struct tally *tally,
				   struct native_function *const *frames, guint depth)
{
	const struct recorded_stack *stack = tally->stack;
	struct location *locations[MAX_NATIVE_FRAMES + 1 + MAX_FRAMES];
	for (guint i = 0; i < depth; i++)
		locations[i] = recording_native_location(recording, frames[i]);
	for (guint i = 0; i < stack->depth; i++)
		locations[depth + i] = stack->locations[i];
	return recording_tally(recording, tally->thread, locations, depth + stack->depth);
}

struct tally *recording_carry(struct recording *recording, struct recorded_task *thread,
			      const struct recorded_stack *stack)
{
	g_autofree struct location **locations = g_new(struct location *, stack->depth);
	for (guint i = 0; i < stack->depth; i++)
		locations[i] = recording_carry_location(recording, stack->locations[i]);
	return recording_tally(recording, thread, locations, stack->depth);
}

void recording_judge_again(struct recording *recording, int64_t time_ns)
{
	FOR_EACH_VALUE (struct function, function, recording->functions)
		recording_judge(recording, function);
	for (guint i = 0; i < recording->tallies->len; i++)
		recording_move_holdings(recording, recording->tallies->pdata[i], -1, time_ns);
	FOR_EACH_VALUE (struct recorded_stack, stack, recording->stacks)
		charge(recording, stack);
	for (guint i = 0; i < recording->tallies->len; i++)
		recording_move_holdings(recording, recording->tallies->pdata[i], 1, time_ns);
}
