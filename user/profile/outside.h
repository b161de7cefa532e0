/* What had no frame in scope, by the package and the function that it was in. */
#ifndef SCALENE_PROFILE_OUTSIDE_H
#define SCALENE_PROFILE_OUTSIDE_H

#include "profile/profile.h"

enum {
	STACK_IN_SCOPE = -2,
	STACK_WITHOUT_PYTHON = -1,
};

/*
 * For each of profile->stacks, one of those or the index of the frame that it counts towards: the
 * innermost in a package, which so has what the standard library does for it. Free with g_free().
 */
int64_t *outside_frames(const struct profile *profile);

/* The figures of these are sums over stacks, so they have no peak. */
struct outside_function {
	const char *file, *name;
	struct figures figures;
};

struct outside_package {
	char *name; /* as it is imported; a file's name if it is not installed; or NO_FRAMES */
	struct figures figures;
	GArray *functions; /* struct outside_function, by CPU time; none for NO_FRAMES */
};

/* Returns an array of struct outside_package, by CPU time. It points into the profile. */
GArray *outside_packages(const struct profile *profile);

#endif
