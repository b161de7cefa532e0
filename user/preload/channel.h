/* The writing end of this process's ring. Any thread may write, and none ever waits. */
#ifndef SCALENE_PRELOAD_CHANNEL_H
#define SCALENE_PRELOAD_CHANNEL_H

#include "preload/base.h"
#include "preload/protocol.h"

/* How many eighths of the ring a kind of record may fill. A free that is lost does more harm. */
enum ring_share {
	SHARE_OF_BLOCKS = 6,
	SHARE_OF_FREES = 8,
};

void channel_start(void);
void channel_before_fork(void);
/* Returns NULL if nobody listens. A forked child makes a ring of its own at its first call. */
struct preload_ring *channel_ring(void);
/* A profiler that was killed has not said so. This finds out, once records go unread. */
void channel_check_listener(void);
unsigned channel_eighths_full(const struct preload_ring *ring);
/* Returns false if there is no room. */
bool channel_send(struct preload_ring *ring, const void *record, size_t size,
		  enum ring_share share);

#endif
