/* The time that each module took to import. */
#ifndef SCALENE_PROFILE_IMPORTS_H
#define SCALENE_PROFILE_IMPORTS_H

#include "profile/recording.h"

/* Further modules are not listed. */
#define MAX_IMPORTS 50000

/* A table from names to struct import, which owns both. */
GHashTable *imports_create(void);
void imports_add(GHashTable *imports, const char *module, double total_sec, double self_sec);

/* The dotted name of the module in a file, by the packages around it. */
char *imports_module_name(const struct filesystem *filesystem, const char *path);

/* Fills profile->imports from the probes' table if it is whole, or else from the stacks. */
void imports_summarize(const struct recording *recording, struct profile *profile);

/* Whether the line that a stack is charged to is importing something. */
bool imports_under_charged_line(const struct recorded_stack *stack);

#endif
