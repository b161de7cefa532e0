/*
 * What the preloaded library and the profiler share. Each process makes a ring of its own, and
 * sends it to a socket that lies beside the library. Neither side trusts what the other writes.
 */
#ifndef SCALENE_PRELOAD_PROTOCOL_H
#define SCALENE_PRELOAD_PROTOCOL_H

#include <stdatomic.h>
#include <stdint.h>

#define PRELOAD_LIBRARY_NAME "libscalene-bpf.so"
/* Anywhere but in a directory of this name, the user has preloaded it for a later attach. */
#define PRELOAD_DIRECTORY_PREFIX "scalene-bpf-preload-"
#define PRELOAD_SOCKET_NAME "socket"
/* Of the library's path: the socket's must fit in a struct sockaddr_un. */
#define PRELOAD_PATH_BYTES 108

#define PRELOAD_RING_BYTES (4U << 20)
#define MAX_SAMPLED_BYTES (UINT64_C(1) << 44)
#define MAX_SMALL_OBJECT_BYTES 512
#define DEFAULT_SAMPLES_PER_SEC 8000

enum ring_demand {
	DEMAND_ALL,
	DEMAND_FREES, /* the capture is off */
	DEMAND_NOTHING,
};

/* How the library sees Python's small objects. */
enum object_view {
	OBJECTS_UNKNOWN, /* the interpreter has yet to choose its allocator */
	OBJECTS_FROM_MALLOC,
	OBJECTS_FROM_PYMALLOC,
	OBJECTS_FROM_MIMALLOC,
	OBJECTS_IN_ARENAS, /* under debug hooks or an allocator of the program's own */
};

/*
 * A record is a word with its size, and then a struct code_part, or a struct event with its frames.
 * Zeros at its end may be left out. The word is written last, and the profiler clears what it
 * reads.
 */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): each writer has its own cache line */
struct preload_ring {
	/* The library writes these. */
	_Atomic uint64_t head;
	uint64_t start_ns;
	_Atomic uint64_t lost_events, lost_frees, untracked_blocks;
	_Atomic uint64_t sampling_ns; /* the time that samples have taken */
	uint32_t pid;                 /* in its own namespace */
	_Atomic uint32_t object_view;

	/* The profiler writes these. */
	_Alignas(64) _Atomic uint64_t tail;
	_Atomic uint32_t demand, samples_per_sec, code_salt;
	_Atomic uint32_t sample_price; /* each counts as so many, which shortens a burst */
	_Atomic uint32_t objects_rest; /* their wrapper is to be taken off */

	_Alignas(64) uint8_t data[PRELOAD_RING_BYTES];
};

static inline _Atomic uint64_t *ring_word(struct preload_ring *ring, uint64_t position)
{
	return (_Atomic uint64_t *)ring->data + position % PRELOAD_RING_BYTES / sizeof(uint64_t);
}

/* The room that a record of this size takes. */
static inline uint64_t ring_record_bytes(uint64_t size)
{
	return sizeof(uint64_t) + (size + 7) / 8 * 8;
}

/* How much of a record's contents comes before the ring wraps around. */
static inline uint64_t ring_first_piece(uint64_t position, uint64_t size)
{
	uint64_t room = PRELOAD_RING_BYTES - position % PRELOAD_RING_BYTES;
	return size < room ? size : room;
}

#endif
