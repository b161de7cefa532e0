/* The order in which a profile keeps its files and their rows. */
#ifndef SCALENE_PROFILE_ORDER_H
#define SCALENE_PROFILE_ORDER_H

#include "profile/profile.h"

void profile_sort_files(struct profile *profile);

#endif
