/* Saves a profile, in either form. A failed write shows in ferror(out). */
#ifndef SCALENE_PROFILE_JSON_WRITE_H
#define SCALENE_PROFILE_JSON_WRITE_H

#include <stdio.h>

#include "profile/profile.h"

/* A superset of Scalene's JSON. */
void profile_write_json(const struct profile *profile, FILE *out);
/* Only its first member, gzipped. */
void profile_write_compact(const struct profile *profile, FILE *out);

#endif
