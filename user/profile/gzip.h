/* Compresses what is written to a stream. */
#ifndef SCALENE_PROFILE_GZIP_H
#define SCALENE_PROFILE_GZIP_H

#include <glib.h>
#include <stdio.h>

/* Returns a stream whose fclose() ends the gzip data, and leaves `out` open with any error. */
FILE *gzip_into(FILE *out);
GBytes *gzip_bytes(const void *bytes, size_t size);

#endif
