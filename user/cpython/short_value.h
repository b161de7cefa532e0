/* Words an object much as repr() would, without running any of the target's code. */
#ifndef SCALENE_CPYTHON_SHORT_VALUE_H
#define SCALENE_CPYTHON_SHORT_VALUE_H

#include "cpython/objects.h"

/* Returns one line of printable UTF-8. "..." marks where it was cut. */
char *short_value(const struct object_reader *reader, uint64_t object);

#endif
