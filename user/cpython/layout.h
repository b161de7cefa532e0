/* Works out where a build of CPython keeps things. The preloaded library shares this. */
#ifndef SCALENE_CPYTHON_LAYOUT_H
#define SCALENE_CPYTHON_LAYOUT_H

#include <stdint.h>

#include "cpython/versions.h"

#define DEBUG_OFFSETS_WORDS 256
#define UNEXPECTED_STRUCTURES " (its structures are not as expected)"

struct cpython_build {
	int minor;
	uint32_t hex; /* 0 before 3.11, which has no Py_Version */
	bool traces_references;
	const uint64_t *runtime; /* the start of _PyRuntime */
};

/* Returns words for why the build cannot be profiled, or NULL after filling in all but addresses.
 */
const char *layout_learn(const struct cpython_build *build, const struct cpython_version **version,
			 struct py_layout *layout);

#endif
