/* Tells the profiler of sampled blocks and their ends. Every function keeps errno. */
#ifndef SCALENE_PRELOAD_REPORTS_H
#define SCALENE_PRELOAD_REPORTS_H

#include "preload/frames.h"
#include "preload/sampling.h"
#include "preload/tracked.h"

/* The kernel raises this semaphore of the USDT probes for as long as a tracer is attached. */
extern INTERNAL volatile unsigned short tracers;

void reports_start(bool is_launched);
bool reports_have_started(void);
/* By the profiler that launched us, or by a tracer. */
bool reports_are_wanted(void);
/* The same, and the wrapper of small objects is within its budget. */
bool reports_want_objects(void);

/* While this is set, what the thread allocates is part of something that is accounted for. */
extern INTERNAL _Thread_local bool reports_muted;
/* Changes whenever the thread resizes a block of the C allocator, or unmaps memory. */
extern INTERNAL _Thread_local unsigned reports_releases;

struct sample {
	size_t class;
	double scale; /* how many blocks it stands for; 0 if it is not to be reported */
	uintptr_t caller;
};

static inline bool block_is_due(size_t size)
{
	return UNLIKELY(size >= EXACT_BYTES) || sampling_is_due(class_of_block(size), size);
}

/* Follows block_is_due(), or sampling_is_due() for a small object. */
struct sample sample_block(size_t size, uintptr_t caller);
struct sample sample_object(size_t size, uintptr_t caller);

/* `growth` is the part of it that is new. It accepts a NULL block. */
void report_block(struct sample sample, const void *block, size_t size, size_t growth);

/* Call these before the memory goes: another thread may then be given its address. */
static inline bool free_is_notable(const void *block)
{
	return UNLIKELY(tracked_may_have(block)) ||
	       UNLIKELY(atomic_load_explicit(&frames_walks_under_way, memory_order_relaxed));
}
void report_free(const void *block);
void report_unmapping(const void *start, size_t size);

struct mapping_change {
	const void *start, *old_start;
	size_t size, old_size;
	uintptr_t caller;
	bool is_arena;
};
void report_mapping(struct mapping_change change);

/* The profiler is told this with each ring. */
void report_object_view(enum object_view view);

#endif
