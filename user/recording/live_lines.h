/* A quick look at a recording in progress: only its lines and their sums. */
#ifndef SCALENE_RECORDING_LIVE_LINES_H
#define SCALENE_RECORDING_LIVE_LINES_H

#include "profile/progress.h"
#include "recording/recording.h"

/* Returns an array of struct live_line. Library lines have what no line in scope has. */
GArray *live_lines_of(const struct recording *recording);

#endif
