/* Opens a saved profile of any format, compact or not. docs/profile-format.md describes them. */
#ifndef SCALENE_PROFILE_JSON_READ_H
#define SCALENE_PROFILE_JSON_READ_H

#include "profile/profile.h"

/* The file is untrusted. Returns NULL with *error set unless it is a whole profile of ours. */
struct profile *profile_load(const char *path, GError **error);

#endif
