/* The places that a program's objects are reached from: modules, and the variables of threads. */
#ifndef SCALENE_CPYTHON_ROOTS_H
#define SCALENE_CPYTHON_ROOTS_H

#include "cpython/objects.h"

#define MAX_ROOTS 1000000

struct root {
	uint64_t object;
	const char *name; /* as "shop", or "<thread MainThread>.serve().batch" */
	bool is_module;   /* the object is its dictionary */
};

struct roots {
	GArray *all;    /* struct root, with those that give the better names first */
	GArray *stacks; /* uint64_t: an address in the C stack of each thread but the first */
	GStringChunk *names;
};

struct roots roots_find(const struct object_reader *reader);
void roots_clear(struct roots *roots);

#endif
