/* Profiles that have only stacks. */
#ifndef SCALENE_TESTS_RECORD_MADE_STACKS_H
#define SCALENE_TESTS_RECORD_MADE_STACKS_H

#include "profile/profile.h"

static inline uint32_t add_frame(struct profile *profile, const char *file, const char *function,
				 uint32_t line)
{
	struct frame frame = { g_strdup(file), g_strdup(function), line, .native = !line };
	g_array_append_val(profile->frames, frame);
	return profile->frames->len - 1;
}

/* Returns what a stack has for it. */
static inline uint32_t add_operation(struct profile *profile, const char *name)
{
	struct operation operation = { .kind = OPERATION_HTTP, .name = g_strdup(name) };
	g_array_append_val(profile->operations, operation);
	return profile->operations->len;
}

static inline struct figures *add_stack(struct profile *profile, const uint32_t *frames,
					guint depth, uint32_t operation)
{
	struct stack stack = { .operation = operation,
			       .frames = g_array_new(FALSE, FALSE, sizeof(uint32_t)) };
	g_array_append_vals(stack.frames, frames, depth);
	g_array_append_val(profile->stacks, stack);
	return &g_array_index(profile->stacks, struct stack, profile->stacks->len - 1).figures;
}

#endif
