/*
 * Tells from the source whether a stack can have been entered only once. What one call of a library
 * builds, such as a fitted model, grows steadily and is no leak.
 */
#ifndef SCALENE_RECORDING_SUMMARY_SINGLE_CALLS_H
#define SCALENE_RECORDING_SUMMARY_SINGLE_CALLS_H

#include "recording/recorded_stacks.h"

struct single_calls;
struct single_calls *single_calls_create(void);
void single_calls_destroy(struct single_calls *calls);

/* Whether it is inside a library, which the program's own frames reached through no loop. */
bool single_calls_include(struct single_calls *calls, const struct recorded_stack *stack);
/* Whether it has only an installed program's frames, and no loop: the way into a compiled tool. */
bool single_calls_in_tool(struct single_calls *calls, const struct recorded_stack *stack);

#endif
