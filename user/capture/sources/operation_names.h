/* Words the names of operations, from the pieces that the walker has read. */
#ifndef SCALENE_CAPTURE_SOURCES_OPERATION_NAMES_H
#define SCALENE_CAPTURE_SOURCES_OPERATION_NAMES_H

#include "cpython/code_table.h"
#include "recording/recorded_operations.h"

/* Returns NULL if the pieces make no name. */
struct recorded_operation *operation_named(struct recorded_operations *operations,
					   const struct operation_pieces *pieces);

#endif
