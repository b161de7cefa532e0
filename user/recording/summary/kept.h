/* What processes that have ended add to the bytes that are held. */
#ifndef SCALENE_RECORDING_SUMMARY_KEPT_H
#define SCALENE_RECORDING_SUMMARY_KEPT_H

#include "recording/recording.h"

/*
 * Each process counts at its own end, but those that ran in turn never held their sum. So they
 * count, the last first, only up to the peak of each line and task. The peak of a function or of
 * the whole run is no such limit: it would take from lines that did hold as much.
 *
 * Returns the bytes by the tallies' indexes.
 */
int64_t *kept_within_peaks(const struct recorded_sums *sums);

#endif
