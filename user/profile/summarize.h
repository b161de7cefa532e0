/* Turns a recording into a profile. */
#ifndef SCALENE_PROFILE_SUMMARIZE_H
#define SCALENE_PROFILE_SUMMARIZE_H

#include "profile/recording.h"

/* Fills in the figures, files, tasks and stacks. It can be called once for each recording. */
void recording_summarize(struct recording *recording, int64_t end_ns, struct profile *profile);

#endif
