/* The reading end of one process's ring. The target may write anything anywhere in it. */
#ifndef SCALENE_CAPTURE_RINGS_RING_H
#define SCALENE_CAPTURE_RINGS_RING_H

#include "preload/protocol.h"
#include "shared.h"
#include "util/util.h"

union ring_record {
	struct code_part part;
	struct {
		struct event event;
		__u64 frames[MAX_FRAMES];
	};
};

struct ring;

/* Returns NULL unless the descriptor is of a ring that cannot shrink under us. */
struct ring *ring_open(int fd);
/* Tells the library to stop. */
void ring_close(struct ring *ring);

struct ring_wishes {
	enum ring_demand demand;
	uint32_t samples_per_sec, sample_price, code_salt;
	bool objects_rest;
};
void ring_ask(struct ring *ring, struct ring_wishes wishes);

struct ring_status {
	int64_t start_ns;
	pid_t inner_pid;
	enum object_view object_view;
	int64_t used_bytes; /* of its memory, so far */
	uint64_t waiting_bytes;
};
struct ring_status ring_status(const struct ring *ring);

struct ring_losses {
	uint64_t events, untracked_blocks;
	uint64_t frees; /* the events that were, or may have been */
};
/* Since the last call. */
struct ring_losses ring_take_losses(struct ring *ring);

/* The time that the library has spent on samples since the last call. */
int64_t ring_take_sampling_ns(struct ring *ring);

/* Returns false if it is empty. A code part has the time 0. */
bool ring_next_time(struct ring *ring, int64_t *time_ns);
/* Follows that. Returns false if the record makes no sense. */
bool ring_take(struct ring *ring, union ring_record *record);

#endif
