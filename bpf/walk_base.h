/*
 * What all parts of the CPython frame walker use. It is compiled for BPF, for the profiler and,
 * with WALK_OWN_MEMORY, for the preloaded library. Each includes walk_operations.h, and supplies
 * the five functions that are only declared below.
 *
 * Target memory is untrusted: every read may fail and every loop is bounded. Loop bodies are
 * functions of their own, because the verifier checks a global function only once. Counters have
 * 64 bits: it loses track of a narrower one that is spilled, and then takes the loop for endless.
 */
#ifndef SCALENE_WALK_BASE_H
#define SCALENE_WALK_BASE_H

#include "walk_state.h"

/* Stops the compiler from dropping or moving a bounds check that the verifier needs. */
#define KEEP_BOUNDS(variable) __asm__ volatile("" : "+r"(variable))

#ifdef __bpf__
#define WALK_INLINE static __always_inline
#define WALK_FUNCTION __noinline
/* The verifier knows nothing of what a global function returns, and a callback must give 0 or 1. */
#define WALK_LOOP(step)                                                                            \
	static long step##_callback(__u64 index, struct walk **walk)                               \
	{                                                                                          \
		long stop = step(*walk);                                                           \
		KEEP_BOUNDS(stop);                                                                 \
		return stop & WALK_STOP;                                                           \
	}                                                                                          \
	WALK_INLINE void step##_loop(struct walk *walk, __u32 limit)                               \
	{                                                                                          \
		bpf_loop(limit, step##_callback, &walk, 0);                                        \
	}
#else
#define WALK_INLINE static inline
#define WALK_FUNCTION static inline
#define WALK_LOOP(step)                                                                            \
	WALK_INLINE void step##_loop(struct walk *walk, __u32 limit)                               \
	{                                                                                          \
		while (limit-- > 0 && step(walk) == WALK_CONTINUE)                                 \
			;                                                                          \
	}
#endif

/* Returns 0 on success. */
WALK_INLINE long walk_read(struct walk *walk, void *to, __u32 size, __u64 address);
/* Returns where to remember a key between walks, or NULL if this side remembers nothing. */
WALK_INLINE struct settled *walk_settled(__u64 key);
WALK_INLINE int walk_code_is_new(struct walk *walk);
WALK_INLINE void walk_code_sent(struct walk *walk);
/* Returns 0 on success. */
WALK_INLINE long walk_send_part(struct walk *walk, __u32 data_bytes);

enum {
	WALK_CONTINUE,
	WALK_STOP
};

/*
 * Reads are most of what a walk costs. An answer that has stayed the same for SETTLING_NS is
 * trusted for one part in RECHECK_PARTS of the time that it has held, up to MAX_RECHECK_NS.
 */
#define SETTLING_NS 100000000
#define RECHECK_PARTS 50
#define MAX_RECHECK_NS 50000000

#define SMALLEST_PAGE_BYTES 4096

/* Fields sit at offsets known only at run time, so their alignment cannot be assumed. */
typedef __u64 __attribute__((aligned(1), may_alias)) walk_u64;
typedef __u32 __attribute__((aligned(1), may_alias)) walk_u32;
#ifdef __bpf__
#define FIELD64(buffer, offset) (*(__u64 *)((buffer) + (offset)))
#define FIELD32(buffer, offset) (*(__u32 *)((buffer) + (offset)))
#else
#define FIELD64(buffer, offset) (*(walk_u64 *)((buffer) + (offset)))
#define FIELD32(buffer, offset) (*(walk_u32 *)((buffer) + (offset)))
#endif

/* Returns 0 if the address cannot be read. */
WALK_INLINE __u64 walk_word(struct walk *walk, __u64 address)
{
	__u64 word = 0;
	return walk_read(walk, &word, sizeof(word), address) ? 0 : word;
}

WALK_INLINE __u64 walk_mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ (hash >> 29);
}

/* Returns what is settled for this key, or 0. */
WALK_INLINE __u64 walk_recall(const struct walk *walk, __u64 key)
{
	const volatile struct settled *known = walk_settled(key);
	if (!known)
		return 0;
	__u64 value = known->value;
	__u64 held_ns = known->checked_ns - known->since_ns;
	__u64 unchecked_ns = walk->event.time_ns - known->checked_ns;
	int trusted = (__s64)held_ns >= SETTLING_NS && unchecked_ns < MAX_RECHECK_NS &&
		      unchecked_ns * RECHECK_PARTS < held_ns;
	return trusted && known->check == (key ^ value) ? value : 0;
}

WALK_INLINE void walk_remember(const struct walk *walk, __u64 key, __u64 value)
{
	volatile struct settled *known = walk_settled(key);
	if (!known)
		return;
	if (known->check != (key ^ value) || known->value != value) {
		known->since_ns = walk->event.time_ns;
		known->value = value;
		known->check = key ^ value;
	}
	known->checked_ns = walk->event.time_ns;
}

#endif
