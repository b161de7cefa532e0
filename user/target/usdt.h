/* Finds the statically defined probe points (USDT) of a module. */
#ifndef SCALENE_TARGET_USDT_H
#define SCALENE_TARGET_USDT_H

#include "target/libc.h"

/*
 * Adds each site of the probe "python:NAME" to the set. With `wants_argument`, the place of its
 * first argument goes into the cookie. Returns false unless there is a site and all are usable.
 */
bool usdt_find(const struct module *module, const char *name, enum interpreter_probe cookie,
	       bool wants_argument, struct probe_set *probes);

#endif
