#ifndef SCALENE_DUMP_DEADLOCKS_H
#define SCALENE_DUMP_DEADLOCKS_H

#include "dump/look.h"

/* Adds the cycles of waits that are deadlocks. Returns false if one moved while it was read. */
bool deadlocks_find(struct look *look);

#endif
