/* Stacks and timelines in Scalene's shapes. They repeat our own, and are never read back. */
#ifndef SCALENE_PROFILE_JSON_SCALENE_H
#define SCALENE_PROFILE_JSON_SCALENE_H

#include <jansson.h>
#include <stdio.h>

#include "profile/profile.h"

/* Writes members of the top-level object, each after a comma. */
void scalene_write_stacks(const struct profile *profile, FILE *out);

/* Returns a table from each struct row to when it was on a CPU, for scalene_cpu_samples(). */
GHashTable *scalene_cpu_times(const struct profile *profile);
json_t *scalene_cpu_samples(GHashTable *cpu_times, const struct row *row);

#endif
