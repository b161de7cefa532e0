/* Our limit on open files. */
#ifndef SCALENE_UTIL_DESCRIPTORS_H
#define SCALENE_UTIL_DESCRIPTORS_H

#include "util/util.h"

/* Raises the limit as far as we may. */
void descriptors_raise_limit(void);
/* Whether only those are left that we need to follow processes and to save a profile. */
bool descriptors_are_short(void);
/* For EMFILE. The caller frees it. */
char *descriptor_limit_remedy(void);

#endif
