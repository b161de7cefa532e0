/*
 * The "files" in our own object: each one's text, and tables of only the rows and the metrics that
 * have figures. Naming a metric once for each table makes reading a tenth faster.
 */
#ifndef SCALENE_PROFILE_JSON_SPARSE_FILES_H
#define SCALENE_PROFILE_JSON_SPARSE_FILES_H

#include <stdio.h>

#include "profile/profile.h"

void write_sparse_files(const struct profile *profile, FILE *out);

#endif
