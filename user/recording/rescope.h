/* Charges the stacks of a saved profile again, as a capture with another scope would have. */
#ifndef SCALENE_RECORDING_RESCOPE_H
#define SCALENE_RECORDING_RESCOPE_H

#include "recording/scope.h"

/*
 * Replaces its files and what is outside. Figures that stacks do not have stay on the rows that did
 * not change, and notes say what the others lack.
 */
void profile_rescope(struct profile *profile, const struct scope *scope);

#endif
