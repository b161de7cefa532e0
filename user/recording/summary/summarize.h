/* Turns a recording into a profile. */
#ifndef SCALENE_RECORDING_SUMMARY_SUMMARIZE_H
#define SCALENE_RECORDING_SUMMARY_SUMMARIZE_H

#include "recording/corrections.h"
#include "recording/recording.h"

/* Fills in the figures, files, tasks and stacks. profile->trust must have the coverage already. */
void recording_summarize(const struct recording *recording, const struct corrections *corrections,
			 int64_t elapsed_ns, struct profile *profile);
/* Fills in only the totals and the leaks, and so skips the rows of stacks and files. */
void recording_summarize_leaks(const struct recording *recording,
			       const struct corrections *corrections, int64_t elapsed_ns,
			       struct profile *profile);

#endif
