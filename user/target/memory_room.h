/* How much more memory we could use before the kernel takes some from others, or kills one. */
#ifndef SCALENE_TARGET_MEMORY_ROOM_H
#define SCALENE_TARGET_MEMORY_ROOM_H

#include "util/util.h"

/* The least that the machine and our control groups have left. The target may be in those too. */
int64_t memory_room_bytes(void);
/* The same, with /proc and /sys under another root. */
int64_t memory_room_under(const char *root);

/* Asks the kernel to kill us before any other process, should memory run out. */
void memory_room_offer_ourselves(void);

#endif
