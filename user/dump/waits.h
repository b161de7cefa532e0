#ifndef SCALENE_DUMP_WAITS_H
#define SCALENE_DUMP_WAITS_H

#include "dump/look.h"

/* Finds what each thread waits for, and which locks it holds. */
void waits_read(struct look *look);

#endif
