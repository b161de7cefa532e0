/* The stalls of event loops, one row for each line. */
#ifndef SCALENE_RECORDING_SUMMARY_STALL_ROWS_H
#define SCALENE_RECORDING_SUMMARY_STALL_ROWS_H

#include "recording/recorded_stalls.h"

/* `places` is as for frames_of_stack(). */
void stall_rows_add(const struct recorded_stalls *stalls, GHashTable *places,
		    struct profile *profile);

#endif
