/* The time that each module took to import. */
#ifndef SCALENE_RECORDING_IMPORTS_H
#define SCALENE_RECORDING_IMPORTS_H

#include "profile/profile.h"
#include "target/filesystem.h"

/* Further modules are not listed. */
#define MAX_IMPORTS 50000

/* A table from names to struct import, which owns both. */
GHashTable *imports_create(void);
void imports_add(GHashTable *imports, const char *module, double total_sec, double self_sec);

/* The dotted name of the module in a file, by the packages around it. */
char *imports_module_name(const struct filesystem *filesystem, const char *path);

#endif
