#ifndef SCALENE_DUMP_TASKS_H
#define SCALENE_DUMP_TASKS_H

#include "dump/look.h"

/* Adds every asyncio task that has not finished, with what it awaits. */
void tasks_read(struct look *look);

#endif
