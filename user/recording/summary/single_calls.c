#include "recording/summary/single_calls.h"

#include "profile/source_blocks.h"

struct single_calls {
	GHashTable *blocks; /* struct recorded_file -> struct line_blocks[] */
};

struct single_calls *single_calls_create(void)
{
	struct single_calls *calls = g_new(struct single_calls, 1);
	calls->blocks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return calls;
}

void single_calls_destroy(struct single_calls *calls)
{
	g_hash_table_unref(calls->blocks);
	g_free(calls);
}

static bool may_repeat(struct single_calls *calls, const struct location *location)
{
	struct recorded_file *file = location->function->file;
	const GPtrArray *text = recorded_file_text(file);
	if (!location->line || location->line > text->len)
		return true;
	if (!g_hash_table_contains(calls->blocks, file))
		g_hash_table_insert(calls->blocks, file, source_blocks(text));
	const struct line_blocks *blocks = g_hash_table_lookup(calls->blocks, file);
	return blocks[location->line].loop.first ||
	       strstr(text->pdata[location->line - 1], " for ");
}

static bool is_own(const struct location *location)
{
	return location->function->standing == IN_SCOPE;
}

/* python -m starts the program from there. */
static bool is_runpy(const struct location *location)
{
	return strstr(location->function->file->path, "runpy");
}

bool single_calls_include(struct single_calls *calls, const struct recorded_stack *stack)
{
	guint left = stack->depth;
	while (left && is_runpy(stack->locations[left - 1]))
		left--;
	for (; left && is_own(stack->locations[left - 1]); left--) {
		const struct location *location = stack->locations[left - 1];
		bool recurses =
			left > 1 && stack->locations[left - 2]->function == location->function;
		if (recurses || may_repeat(calls, location))
			return false;
	}
	/* A library may call the program back any number of times. */
	for (guint i = 0; i < left; i++)
		if (is_own(stack->locations[i]))
			return false;
	return left > 0;
}

bool single_calls_in_tool(struct single_calls *calls, const struct recorded_stack *stack)
{
	guint left = stack->depth;
	while (left && is_runpy(stack->locations[left - 1]))
		left--;
	/* Its console script. */
	left -= left && left == stack->depth &&
		stack->locations[left - 1]->function->standing == LIBRARY;
	for (guint i = 0; i < left; i++)
		if (stack->locations[i]->function->standing != INSTALLED_PROGRAM ||
		    may_repeat(calls, stack->locations[i]))
			return false;
	return left > 0;
}
