#include "preload/tracked.h"

#define HASHES (1 << TRACKED_HASH_BITS)
#define HASHES_PER_BUCKET 4
#define BUCKET_SLOTS 8

static struct table {
	_Atomic uint8_t counts[HASHES];
	_Atomic(const void *) buckets[HASHES / HASHES_PER_BUCKET][BUCKET_SLOTS];
	atomic_uint total;
} * table;

static _Atomic uint8_t no_counts[HASHES];
_Atomic uint8_t *tracked_counts = no_counts;

bool tracked_start(void)
{
	table = pages_wiped_on_fork(sizeof(*table));
	if (table)
		tracked_counts = table->counts;
	return table;
}

static bool replace(const void *block, const void *from, const void *to)
{
	_Atomic(const void *) *bucket = table->buckets[tracked_hash(block) / HASHES_PER_BUCKET];
	for (size_t slot = 0; slot < BUCKET_SLOTS; slot++) {
		const void *expected = from;
		if (bucket[slot] == from &&
		    atomic_compare_exchange_strong(&bucket[slot], &expected, to)) {
			tracked_counts[tracked_hash(block)] += to ? 1 : -1;
			table->total += to ? 1 : -1;
			return true;
		}
	}
	return false;
}

bool tracked_add(const void *block)
{
	/* An allocator's own functions, such as its operator delete, may have freed one unseen. */
	tracked_remove(block);
	return replace(block, NULL, block);
}

bool tracked_remove(const void *block)
{
	return block && tracked_may_have(block) && replace(block, block, NULL);
}

unsigned tracked_total(void)
{
	return table->total;
}
