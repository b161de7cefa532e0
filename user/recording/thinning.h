/* Lets few ranges stand for many, so that what is remembered of a growing heap levels off. */
#ifndef SCALENE_RECORDING_THINNING_H
#define SCALENE_RECORDING_THINNING_H

#include "recording/ledger.h"

/*
 * Leaves at most `most` of an array of struct range, and one more for each kind of claim of each
 * owner. Every owner keeps its total exactly. A range is chosen with a chance that follows its
 * weight, so the total stays unbiased as they are freed.
 */
void thin_ranges(GArray *ranges, guint most, GRand *random);

#endif
