#include "capture/sources/carried_stacks.h"

#include "capture/sources/source.h"

/* Whole stacks; there may be as many again that have only their line. */
#define MAX_STACKS_EACH 512
#define MAX_STACKS_IN_ALL 8192
#define MIN_STACKS_EACH 16
/* Deeper stacks, and very long names, use up a process's allowance sooner. */
#define FRAMES_PER_STACK 64
#define BYTES_PER_FRAME 256

struct holder {
	const struct tally *old;
	struct tally *carried; /* NULL if there is no room for it */
	double bytes;
};

struct room {
	int64_t stacks, frames;
};

static guint *process_count_of(struct context *context)
{
	static const struct state_type type = { .size = sizeof(guint) };
	return states_get(&context->states, &type);
}

static int64_t frames_in(const struct recorded_stack *stack)
{
	size_t bytes = stack->operation ? strlen(stack->operation->name) : 0;
	for (guint i = 0; i < stack->depth; i++) {
		const struct function *function = stack->locations[i]->function;
		bytes += strlen(function->name) + strlen(function->file->path);
	}
	return (int64_t)MAX(stack->depth, bytes / BYTES_PER_FRAME);
}

static bool take_room(struct room *room, const struct recorded_stack *stack)
{
	int64_t frames = room->stacks ? frames_in(stack) : INT64_MAX;
	if (frames > room->frames)
		return false;
	*room = (struct room){ room->stacks - 1, room->frames - frames };
	return true;
}

static struct recorded_task *shared_row(struct process *process)
{
	return recorded_tasks_shared_thread(recording_tasks(process->context->recording),
					    process_own_row(process));
}

static struct recorded_task *row_for(struct process *process, const struct tally *old)
{
	const struct thread *thread =
		g_hash_table_lookup(process->threads, GUINT_TO_POINTER(old->thread->id));
	return thread ? thread->row : shared_row(process);
}

static int largest_first(const void *left, const void *right)
{
	return COMPARE(((const struct holder *)right)->bytes, ((const struct holder *)left)->bytes);
}

static void carry_holders(struct process *process, const GList *holders)
{
	struct recording *recording = process->context->recording;
	int64_t stacks = CLAMP(MAX_STACKS_IN_ALL / MAX(*process_count_of(process->context), 1),
			       MIN_STACKS_EACH, MAX_STACKS_EACH);
	struct room for_stacks = { stacks, stacks * FRAMES_PER_STACK };
	struct room for_lines = for_stacks;
	g_autoptr(GHashTable) by_line = g_hash_table_new(NULL, NULL);
	for (const GList *at = holders; at; at = at->next) {
		struct holder *holder = at->data;
		const struct recorded_stack *stack = holder->old->stack;
		if (take_room(&for_stacks, stack)) {
			holder->carried =
				recording_carry(recording, row_for(process, holder->old), stack);
			continue;
		}
		struct recorded_stack line = { .locations = stack->locations };
		line.depth = stack_shorten(&line.locations, stack->depth);
		if (!g_hash_table_contains(by_line, stack->line) && take_room(&for_lines, &line))
			g_hash_table_insert(by_line, stack->line,
					    recording_carry(recording, shared_row(process), &line));
		holder->carried = g_hash_table_lookup(by_line, stack->line);
	}
}

void carry_owners(struct process *process, GArray *ranges)
{
	struct range *all = (struct range *)ranges->data;
	g_autoptr(GHashTable) holders = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	for (guint i = 0; i < ranges->len; i++) {
		void *owner = all[i].claim.owner;
		if (!owner)
			continue;
		struct holder *holder = g_hash_table_lookup(holders, owner);
		if (!holder) {
			holder = g_memdup2(&(struct holder){ .old = owner }, sizeof(*holder));
			g_hash_table_insert(holders, owner, holder);
		}
		holder->bytes += range_weight(&all[i]);
	}
	g_autoptr(GList) in_order = g_list_sort(g_hash_table_get_values(holders), largest_first);
	carry_holders(process, in_order);

	guint kept = 0;
	for (guint i = 0; i < ranges->len; i++) {
		const struct holder *holder = g_hash_table_lookup(holders, all[i].claim.owner);
		all[i].claim.owner = holder ? holder->carried : NULL;
		if (!holder || holder->carried)
			all[kept++] = all[i];
	}
	g_array_set_size(ranges, kept);
}

static int64_t step(struct context *context, GHashTable *processes)
{
	*process_count_of(context) = g_hash_table_size(processes);
	return INT64_MAX;
}

const struct source carried_stacks_source = { .step = step };
