/* Keeps the library's wrapper of small objects within an --overhead that the user has given. */
#ifndef SCALENE_CAPTURE_SOURCES_OBJECT_BUDGET_H
#define SCALENE_CAPTURE_SOURCES_OBJECT_BUDGET_H

#include "capture/process.h"

/* Charges the calls of the wrapper that a sampled block stands for, if it is a small object. */
void object_budget_charge(struct process *process, const struct event *block);
/* For what any other source has cost. The wrapper has what they leave. */
void object_budget_note_other(struct context *context, int64_t cost_ns);
/* Whether that process should take its wrapper off. */
bool object_budget_is_spent(struct process *process);

#endif
