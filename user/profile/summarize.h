/* Turns a recording into a profile. */
#ifndef SCALENE_PROFILE_SUMMARIZE_H
#define SCALENE_PROFILE_SUMMARIZE_H

#include "profile/recording.h"

/* Fills in the figures, files, tasks and stacks. It uses the recording up, unless rolled back. */
void recording_summarize(struct recording *recording, int64_t end_ns, struct profile *profile);

/* Saves all that summarizing changes. No event may be recorded before rolling back, which frees it.
 */
GByteArray *recording_checkpoint(struct recording *recording);
void recording_roll_back(GByteArray *checkpoint);

/* Saved figures have six decimals. Rounding to them makes `view` agree with the first report. */
double summary_round(double value);
/* Returns a stack as indexes in profile->frames, outermost first, adding the frames it needs. */
GArray *summary_frames(struct profile *profile, const struct recorded_stack *stack);

#endif
