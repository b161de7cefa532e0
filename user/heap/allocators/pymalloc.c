#include "heap/allocators/pymalloc.h"

/* This is struct pool_header, which has not changed since 3.8. A pool grew to 16 KB in 3.10. */
struct pool {
	uint32_t used, padding;
	uint64_t first_free, next_pool, previous_pool;
	uint32_t arena, size_class, next_offset, last_offset;
};
#define SIZE_CLASSES 32
#define SMALL_POOL_BYTES 4096
#define LARGE_POOL_BYTES 16384

uint64_t pymalloc_read_pool(const struct survey *survey, const struct region *region,
			    uint64_t address)
{
	struct pool pool;
	if (!pages_read(survey->pages, address, &pool, sizeof(pool)) ||
	    pool.size_class >= SIZE_CLASSES)
		return 0;
	uint64_t size = (pool.size_class + 1) * BLOCK_ALIGNMENT;
	uint64_t bytes = pool.last_offset + size;
	if ((bytes != SMALL_POOL_BYTES && bytes != LARGE_POOL_BYTES) || address % bytes ||
	    pool.next_offset < sizeof(pool) || pool.next_offset > bytes ||
	    (pool.next_offset - sizeof(pool)) % size)
		return 0;

	/* Blocks from next_offset on have never been used. */
	uint64_t first = address + sizeof(pool);
	uint64_t count = pool.used ? (pool.next_offset - sizeof(pool)) / size : 0;
	bool is_free[LARGE_POOL_BYTES / BLOCK_ALIGNMENT] = { false };
	for (uint64_t block = pool.first_free; (block - first) / size < count;
	     block = pages_word(survey->pages, block)) {
		if ((block - first) % size || is_free[(block - first) / size])
			break;
		is_free[(block - first) / size] = true;
	}
	blocks_start(survey->blocks, address, count ? BLOCK_OVERHEAD : BLOCK_FREE_IN_PYTHON);
	for (uint64_t i = 0; i < count; i++)
		blocks_start(survey->blocks, first + i * size,
			     is_free[i] ? BLOCK_FREE_IN_PYTHON : BLOCK_USED);
	uint64_t rest = first + count * size;
	blocks_start(survey->blocks, rest,
		     address + bytes - rest < size ? BLOCK_OVERHEAD : BLOCK_FREE_IN_PYTHON);
	return address + bytes;
}
