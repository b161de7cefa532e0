#include <criterion/criterion.h>
#include <glib.h>

#include "preload/tracked.h"

/* By this many, the library samples a sixteenth as often. */
#define BLOCKS 49152

void *pages_wiped_on_fork(size_t size)
{
	static void *pages;
	return pages = g_malloc0(size);
}

struct pattern {
	uintptr_t heaps, heap_bytes, stride;
};

static const void *block_at(struct pattern pattern, uintptr_t index)
{
	return (const void *)(0x7f0000000010 + index % pattern.heaps * pattern.heap_bytes +
			      index / pattern.heaps * pattern.stride);
}

Test(tracked, finds_room_however_blocks_are_laid_out)
{
	static const struct pattern patterns[] = {
		{ 1, 0, 528 },          /* sampled objects, side by side */
		{ 100, 64 << 20, 528 }, /* the same in the heaps of threads */
		{ 1, 0, 4096 },         { 1, 0, 32 << 10 }, { 1, 0, (1 << 20) + 4096 },
		{ 1, 0, 1 << 20 },      { 1, 0, 8 << 20 },
	};
	cr_assert(tracked_start());
	for (size_t at = 0; at < G_N_ELEMENTS(patterns); at++) {
		unsigned added = 0;
		for (uintptr_t i = 0; i < BLOCKS; i++)
			added += tracked_add(block_at(patterns[at], i));
		cr_assert_geq(added, 0.999 * BLOCKS, "pattern %zu: %u", at, added);
		cr_assert_eq(tracked_total(), added);
		for (uintptr_t i = 0; i < BLOCKS; i++)
			added -= tracked_remove(block_at(patterns[at], i));
		cr_assert_eq(added, 0);
		cr_assert_not(tracked_may_have(block_at(patterns[at], 0)));
	}
}
