/* Finds the functions that a program marked with scalene_bpf's @profile before we came. */
#ifndef SCALENE_CAPTURE_MARKS_H
#define SCALENE_CAPTURE_MARKS_H

#include "capture/process.h"

/* Returns strings of the form "FILE:FUNCTION", which may be none. */
GPtrArray *marks_read(const struct process *process);

#endif
