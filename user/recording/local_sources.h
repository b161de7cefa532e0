/* Source for a file that a saved profile has only frames of, from this machine. */
#ifndef SCALENE_RECORDING_LOCAL_SOURCES_H
#define SCALENE_RECORDING_LOCAL_SOURCES_H

#include "profile/profile.h"

/*
 * Gives `file` its text if that fits `frames`, which are its const struct frame, and a warning
 * either way. What it reads is taken from *room_bytes.
 */
void local_source_read(struct source_file *file, const GPtrArray *frames, size_t *room_bytes);

#endif
