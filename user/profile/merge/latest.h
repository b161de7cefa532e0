/*
 * What is in use is a state and no amount. Of the inputs that follow the same processes, only the
 * latest counts; those of other processes add up.
 */
#ifndef SCALENE_PROFILE_MERGE_LATEST_H
#define SCALENE_PROFILE_MERGE_LATEST_H

#include "profile/profile.h"

struct latest;

/* With `is_one_capture`, each input follows the one before. */
struct latest *latest_create(bool is_one_capture);
void latest_destroy(struct latest *latest);

/* Takes the figure out of the sum, to which `input` has just been added. */
void latest_take(struct latest *latest, struct profile *sum, const struct profile *input);
/* Puts back what counts. The sum's rows must not have been reordered. */
void latest_restore(const struct latest *latest);

#endif
