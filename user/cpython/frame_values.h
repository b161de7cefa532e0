/* The objects that a frame refers to. The frame may have ended, and then these find garbage. */
#ifndef SCALENE_CPYTHON_FRAME_VALUES_H
#define SCALENE_CPYTHON_FRAME_VALUES_H

#include "cpython/objects.h"

#define MAX_VARIABLES 1024

/* These return an array of struct object_item, whose keys are names. Cells are looked into. */
GArray *frame_variables(const struct object_reader *reader, uint64_t frame);
/* Only those that its code mentions. */
GArray *frame_globals(const struct object_reader *reader, uint64_t frame);

/* Whether its code has a global or an attribute of this name. */
bool frame_mentions(const struct object_reader *reader, uint64_t frame, const char *name);

/*
 * Returns an array of uint64_t: the context managers of the `with` blocks that the frame is in at
 * this instruction, outermost first. One that it is still entering is not among them.
 */
GArray *frame_context_managers(const struct object_reader *reader, uint64_t frame, uint32_t index);

#endif
