/* The malloc family. Each call counts its bytes down, and goes on to the next allocator. */
#include <malloc.h>
#include <stdlib.h>

#include "preload/objects.h"
#include "preload/reports.h"

/* A large block that grows in place, as a string does under +=, is reported at these steps. */
#define STEPPED_FROM_BYTES (256 << 10)
#define STEP_BYTES (16 << 10)

#define SLOW __attribute__((noinline))

/* Every countdown starts at 0, so the first call of all comes this way too. */
static bool prepare(struct sample *sample, size_t size, uintptr_t caller)
{
	if (!find_next())
		return false;
	*sample = sample_block(size, caller);
	objects_watch();
	return true;
}

/* Defines a wrapper for a function that returns a new block of `size` bytes. */
#define WRAP(name, size, parameters, ...)                                                          \
	static SLOW void *name##_slowly(uintptr_t caller, UNPACK parameters)                       \
	{                                                                                          \
		struct sample sample;                                                              \
		if (!prepare(&sample, size, caller))                                               \
			return NULL;                                                               \
		void *block = next.name(__VA_ARGS__);                                              \
		report_block(sample, block, size, size);                                           \
		return block;                                                                      \
	}                                                                                          \
	EXPORTED void *name(UNPACK parameters)                                                     \
	{                                                                                          \
		return block_is_due(size) || UNLIKELY(!next.name)                                  \
			       ? name##_slowly(CALLER, __VA_ARGS__)                                \
			       : next.name(__VA_ARGS__);                                           \
	}
#define UNPACK(...) __VA_ARGS__

WRAP(malloc, size, (size_t size), size)
WRAP(calloc, (count * size), (size_t count, size_t size), count, size)
WRAP(memalign, size, (size_t alignment, size_t size), alignment, size)
WRAP(aligned_alloc, size, (size_t alignment, size_t size), alignment, size)

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
	struct sample sample = { 0 };
	if (block_is_due(size) || UNLIKELY(!next.posix_memalign))
		prepare(&sample, size, CALLER);
	int failure = next.posix_memalign(block, alignment, size);
	if (UNLIKELY(sample.scale) && !failure)
		report_block(sample, *block, size, size);
	return failure;
}

static SLOW void free_slowly(void *block)
{
	report_free(block);
	if (find_next())
		next.free(block);
}

EXPORTED void free(void *block)
{
	if (free_is_notable(block) || UNLIKELY(!next.free))
		free_slowly(block);
	else
		next.free(block);
}

/* By the room that blocks have, so that many small steps add up to the whole. */
static size_t growth_of(void *block, size_t size, size_t old_room)
{
	size_t room = old_room && block ? next.malloc_usable_size(block) : size;
	if (old_room >= STEPPED_FROM_BYTES) {
		room -= room % STEP_BYTES;
		old_room -= old_room % STEP_BYTES;
	}
	return room - LESSER(old_room, room);
}

static SLOW void *realloc_slowly(void *old, size_t size, uintptr_t caller)
{
	struct sample sample;
	if (!prepare(&sample, size, caller))
		return NULL;
	size_t old_room = old && sample.scale ? next.malloc_usable_size(old) : 0;
	void *block = next.realloc(old, size);
	if (!block && size && old_room >= EXACT_BYTES) /* it failed, and the old one stays */
		report_block((struct sample){ sample.class, 1, caller }, old, old_room, 0);
	else if (sample.scale)
		report_block(sample, block, size, growth_of(block, size, old_room));
	return block;
}

static SLOW void *resize_within_step(void *old, size_t size, uintptr_t caller)
{
	void *block = next.realloc(old, size);
	if (!block || block == old)
		return block;
	report_free(old);
	if (block_is_due(size))
		report_block(sample_block(size, caller), block, size, 0);
	return block;
}

EXPORTED void *realloc(void *old, size_t size)
{
	reports_releases++;
	if (UNLIKELY(size >= STEPPED_FROM_BYTES) && old && next.malloc_usable_size &&
	    next.malloc_usable_size(old) / STEP_BYTES == size / STEP_BYTES)
		return resize_within_step(old, size, CALLER);
	if (free_is_notable(old))
		report_free(old);
	return block_is_due(size) || UNLIKELY(!next.realloc) ? realloc_slowly(old, size, CALLER)
							     : next.realloc(old, size);
}
