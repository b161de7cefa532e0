/* Gives a launched program @profile and scalene_profiler, through a sitecustomize of ours. */
#ifndef SCALENE_RECORD_HOOK_H
#define SCALENE_RECORD_HOOK_H

#include "record/launch_directory.h"

/* Puts a new directory at the front of our PYTHONPATH. If it cannot, it says why and returns NULL.
 */
struct launch_directory *hook_install(void);

#endif
