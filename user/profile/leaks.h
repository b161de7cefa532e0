/* Decides which lines leak. */
#ifndef SCALENE_PROFILE_LEAKS_H
#define SCALENE_PROFILE_LEAKS_H

#include "profile/recording.h"

/* Fills profile->leaks and profile->growth. The accounts and the coverage must be final. */
void leaks_find(struct recording *recording, int64_t elapsed_ns, struct profile *profile);

#endif
