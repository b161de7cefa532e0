#include "recording/recorded_stacks.h"

#include "recording/interning.h"

struct recorded_stacks {
	GHashTable *stacks, *lines;
	size_t frames;
};

static guint stack_hash(const void *key)
{
	return ((const struct recorded_stack *)key)->hash;
}

static gboolean stack_equal(const void *left, const void *right)
{
	const struct recorded_stack *a = left;
	const struct recorded_stack *b = right;
	return a->depth == b->depth && a->operation == b->operation &&
	       (!a->depth || memcmp(a->locations, b->locations, a->depth * sizeof(void *)) == 0);
}

static void stack_destroy(void *stack)
{
	g_free(((struct recorded_stack *)stack)->locations);
	g_free(stack);
}

struct recorded_stacks *recorded_stacks_create(void)
{
	struct recorded_stacks *stacks = g_new0(struct recorded_stacks, 1);
	stacks->stacks = g_hash_table_new_full(stack_hash, stack_equal, stack_destroy, NULL);
	stacks->lines = recorded_lines_create();
	return stacks;
}

void recorded_stacks_destroy(struct recorded_stacks *stacks)
{
	g_hash_table_unref(stacks->stacks);
	g_hash_table_unref(stacks->lines);
	g_free(stacks);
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

static void charge(struct recorded_stacks *stacks, struct recorded_stack *stack)
{
	guint charged = charged_frame(stack->locations, stack->depth);
	stack->line = NULL;
	stack->function = NULL;
	stack->in_scope = false;
	if (charged == stack->depth)
		return;
	struct location **from = stack->locations + charged;
	struct function *named = from[naming_frame(from, stack->depth - charged)]->function;
	stack->line = recorded_line_of(stacks->lines, from[0]);
	stack->function = g_str_has_suffix(named->name, ">") ? NULL : named;
	stack->in_scope = standing_is_in_scope(from[0]->function->standing);
}

static struct recorded_stack stack_key(struct recorded_operation *operation,
				       struct location **locations, guint depth)
{
	/* This runs for every frame of every sample, so the real mixing is left to the end. */
	uint64_t sum = 0;
	for (guint i = 0; i < depth; i++)
		sum = (sum << 23 | sum >> 41) + (uintptr_t)locations[i];
	return (struct recorded_stack){ .operation = operation,
					.hash = hash_pair(operation, sum),
					.locations = locations,
					.depth = depth };
}

struct recorded_stack *recorded_stacks_find(const struct recorded_stacks *stacks,
					    struct recorded_operation *operation,
					    struct location **locations, guint depth)
{
	struct recorded_stack key = stack_key(operation, locations, depth);
	return g_hash_table_lookup(stacks->stacks, &key);
}

struct recorded_stack *recorded_stacks_add(struct recorded_stacks *stacks,
					   struct recorded_operation *operation,
					   struct location **locations, guint depth)
{
	struct recorded_stack key = stack_key(operation, locations, depth);
	struct recorded_stack *stack = g_hash_table_lookup(stacks->stacks, &key);
	if (stack)
		return stack;

	charge(stacks, &key);
	key.locations = g_memdup2(locations, depth * sizeof(void *));
	stacks->frames += depth;
	return intern(stacks->stacks, &key, sizeof(key));
}

size_t recorded_stacks_frames(const struct recorded_stacks *stacks)
{
	return stacks->frames;
}

void recorded_stacks_charge_again(struct recorded_stacks *stacks)
{
	FOR_EACH_VALUE (struct recorded_stack, stack, stacks->stacks)
		charge(stacks, stack);
}

guint stack_shorten(struct location ***locations, guint depth)
{
	guint charged = charged_frame(*locations, depth);
	*locations += charged;
	return charged < depth ? 1 + naming_frame(*locations, depth - charged) : 0;
}
