#ifndef SCALENE_DUMP_THREADS_H
#define SCALENE_DUMP_THREADS_H

#include "dump/look.h"

/* Adds every thread, with its name, its state and its stack. */
void threads_read(struct look *look);

#endif
