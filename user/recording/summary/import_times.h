/* Finds the time of imports, from the probes or else from the stacks. */
#ifndef SCALENE_RECORDING_SUMMARY_IMPORT_TIMES_H
#define SCALENE_RECORDING_SUMMARY_IMPORT_TIMES_H

#include "recording/recording.h"

/* Whether the line that a stack is charged to is importing something. */
bool stack_is_importing(const struct recorded_stack *stack);

/* Fills profile->imports, from the source that profile->trust names. */
void import_times_add(const struct recorded_sums *sums, struct profile *profile);

#endif
