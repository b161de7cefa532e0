/* The top-level "files" of a profile: Scalene's lines and functions, with our figures added. */
#ifndef SCALENE_PROFILE_JSON_SCALENE_FILES_H
#define SCALENE_PROFILE_JSON_SCALENE_FILES_H

#include <stdio.h>

#include "profile/profile.h"

void scalene_write_files(const struct profile *profile, FILE *out);

#endif
