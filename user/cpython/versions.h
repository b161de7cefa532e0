/* What differs between CPython versions. The table is generated; see docs/development.md. */
#ifndef SCALENE_CPYTHON_VERSIONS_H
#define SCALENE_CPYTHON_VERSIONS_H

#include <stdbool.h>
#include <stddef.h>

#include "shared.h"

#define MAX_DEBUG_FIELDS 40

/* A member of struct py_layout whose value the interpreter states in its _Py_DebugOffsets. */
struct debug_field {
	unsigned layout_offset, layout_size;
	unsigned position; /* of the stated value in _Py_DebugOffsets */
	int adjustment;    /* for a field that is found from its neighbour */
};
#define DEBUG_FIELD(member, position, adjustment)                                                  \
	{                                                                                          \
		offsetof(struct py_layout, member), sizeof(((struct py_layout *)0)->member),       \
			position, adjustment                                                       \
	}

struct cpython_version {
	int minor;
	bool free_threaded;
	struct py_layout layout;                           /* the parts that never move */
	struct debug_field debug_fields[MAX_DEBUG_FIELDS]; /* ends at a zero position */
	bool calls_c[256];                                 /* opcodes that may call a C function */
};

/* Ends at a zero minor version. */
extern const struct cpython_version cpython_versions[];

#endif
