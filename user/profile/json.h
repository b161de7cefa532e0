/* The profile file: a superset of Scalene's JSON. docs/profile-format.md describes it. */
#ifndef SCALENE_PROFILE_JSON_H
#define SCALENE_PROFILE_JSON_H

#include <stdio.h>

#include "profile/profile.h"

#define PROFILE_FORMAT 1
#define MAX_PROFILE_BYTES (INT64_C(2) << 30)

/* A failed write shows in ferror(out). */
void profile_write_json(const struct profile *profile, FILE *out);

/* The file is untrusted. Returns NULL with *error set unless it is a whole profile of ours. */
struct profile *profile_load(const char *path, GError **error);

#endif
