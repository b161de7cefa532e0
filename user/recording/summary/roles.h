/* What each process is for, by the frames of its first thread. */
#ifndef SCALENE_RECORDING_SUMMARY_ROLES_H
#define SCALENE_RECORDING_SUMMARY_ROLES_H

#include "recording/recording.h"

/* By the processes' indexes. Free only the array. A row that many share has NULL. */
const char **roles_of(const struct recorded_sums *sums);

#endif
