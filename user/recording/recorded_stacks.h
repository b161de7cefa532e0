/* Each distinct stack, and the line and function that it is charged to. */
#ifndef SCALENE_RECORDING_RECORDED_STACKS_H
#define SCALENE_RECORDING_RECORDED_STACKS_H

#include "recording/recorded_line.h"
#include "recording/recorded_operations.h"

struct recorded_stack {
	struct recorded_line
		*line; /* where it is charged; NULL if nowhere even with a wider scope */
	struct function *function; /* NULL at module level */
	bool in_scope;
	struct recorded_operation *operation; /* that it works for, or NULL */
	guint hash;
	guint depth;
	struct location **locations; /* innermost first */
};

struct recorded_stacks;

struct recorded_stacks *recorded_stacks_create(void);
void recorded_stacks_destroy(struct recorded_stacks *stacks);

/* Frames are innermost first. Finding returns NULL for a stack that has not been added. */
struct recorded_stack *recorded_stacks_find(const struct recorded_stacks *stacks,
					    struct recorded_operation *operation,
					    struct location **locations, guint depth);
struct recorded_stack *recorded_stacks_add(struct recorded_stacks *stacks,
					   struct recorded_operation *operation,
					   struct location **locations, guint depth);
/* The frames of all stacks together. */
size_t recorded_stacks_frames(const struct recorded_stacks *stacks);
/* After the standing of functions has changed. */
void recorded_stacks_charge_again(struct recorded_stacks *stacks);

/* Narrows frames to those that say what is charged. Returns how many are left. */
guint stack_shorten(struct location ***locations, guint depth);

#endif
