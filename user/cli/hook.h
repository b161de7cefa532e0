/* Gives a launched program Scalene's `@profile` and `scalene_profiler`, if it uses them. */
#ifndef SCALENE_CLI_HOOK_H
#define SCALENE_CLI_HOOK_H

#include "cli/options.h"

struct hook;

/* Changes our environment, for the program to inherit; --disable-jit too. May return NULL. */
struct hook *hook_install(const struct options *options);
void hook_remove(struct hook **hook);

#endif
