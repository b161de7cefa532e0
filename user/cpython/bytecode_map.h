/* Condenses what is known of an interpreter's code into the little that BPF can search. */
#ifndef SCALENE_CPYTHON_BYTECODE_MAP_H
#define SCALENE_CPYTHON_BYTECODE_MAP_H

#include "shared.h"
#include "util/util.h"

/* `functions` is a sorted array of struct span: those in `code` that only run bytecode. */
struct bytecode_map bytecode_map_create(struct span code, const GArray *functions,
					const bool calls_c[256]);

#endif
