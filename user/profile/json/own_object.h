/* Writes the "scalene_bpf" object, which has all that is read back. */
#ifndef SCALENE_PROFILE_JSON_OWN_OBJECT_H
#define SCALENE_PROFILE_JSON_OWN_OBJECT_H

#include <stdio.h>

#include "profile/profile.h"

#define PROFILE_FORMAT 2

void write_own_object(const struct profile *profile, FILE *out);
/* The same without the runs, the header and the files, for the page. */
void write_own_summary(const struct profile *profile, FILE *out);

#endif
