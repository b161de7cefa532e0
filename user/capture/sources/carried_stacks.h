/* Chooses the stacks that go on to a new recording for the memory that they hold. */
#ifndef SCALENE_CAPTURE_SOURCES_CARRIED_STACKS_H
#define SCALENE_CAPTURE_SOURCES_CARRIED_STACKS_H

#include "capture/process.h"

/*
 * Gives each of an array of struct range its owner in the new recording. The stacks that hold the
 * most stay whole, the next keep only their line, and the ranges of the rest are removed.
 */
void carry_owners(struct process *process, GArray *ranges);

#endif
