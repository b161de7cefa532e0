/* The stubs that `python -X perf` puts between a Python function and its caller. */
#ifndef SCALENE_CPYTHON_TRAMPOLINE_H
#define SCALENE_CPYTHON_TRAMPOLINE_H

#include "util/util.h"

/* Whether the code at an address of the target is one. They belong to no file. */
bool trampoline_is_at(int memory_fd, uint64_t address);

#endif
