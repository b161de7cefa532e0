#include "heap/allocators/mimalloc.h"

/* The list of blocks that other threads have freed has flags beside its address. */
#define LIST_FLAGS UINT64_C(3)

/* A run of slices that holds blocks of one size. */
struct run {
	uint64_t first, size, count;
};

/* As _mi_segment_page_start_from_slice() has it, to spread small blocks over the caches. */
static uint64_t lead_for(uint64_t size)
{
	return size <= 64 ? 3 * size : size <= 512 ? size : 0;
}

static void mark_free(const struct survey *survey, struct run run, uint64_t block, bool *is_free)
{
	for (; (block - run.first) / run.size < run.count;
	     block = pages_word(survey->pages, block)) {
		uint64_t index = (block - run.first) / run.size;
		if ((block - run.first) % run.size || is_free[index])
			return;
		is_free[index] = true;
	}
}

static void read_run(const struct survey *survey, uint64_t header, struct span span)
{
	const struct mimalloc_layout *layout = &survey->reader->objects->mimalloc;
	uint64_t size = (uint32_t)pages_word(survey->pages, header + layout->page_block_size);
	uint64_t count = (uint16_t)pages_word(survey->pages, header + layout->page_capacity);
	blocks_start(survey->blocks, span.start, BLOCK_FREE_IN_PYTHON);
	if (!size || !count)
		return;
	if (size % BLOCK_ALIGNMENT) {
		blocks_start(survey->blocks, span.start, BLOCK_UNKNOWN);
		return;
	}
	uint64_t first = span.start + lead_for(size);
	/* The size of a huge block is not stated. */
	size = count == 1 && size > layout->segment_bytes / 2 ? span.end - first : size;
	struct run run = { first, size, MIN(count, (span.end - first) / size) };
	g_autofree bool *is_free = g_new0(bool, run.count);
	for (size_t i = 0; i < G_N_ELEMENTS(layout->page_free_lists); i++)
		mark_free(survey, run,
			  pages_word(survey->pages, header + layout->page_free_lists[i]) &
				  ~LIST_FLAGS,
			  is_free);
	for (uint64_t i = 0; i < run.count; i++)
		blocks_start(survey->blocks, first + i * size,
			     is_free[i] ? BLOCK_FREE_IN_PYTHON : BLOCK_USED);
	blocks_start(survey->blocks, first + run.count * size, BLOCK_FREE_IN_PYTHON);
}

uint64_t mimalloc_read_segment(const struct survey *survey, const struct region *region,
			       uint64_t address)
{
	const struct mimalloc_layout *layout = &survey->reader->objects->mimalloc;
	struct pages *pages = survey->pages;
	if (!layout->segment_bytes || address % layout->segment_bytes)
		return 0;
	uint64_t bytes = pages_word(pages, address + layout->segment_size);
	uint64_t slices = pages_word(pages, address + layout->segment_slice_count);
	uint64_t entries = pages_word(pages, address + layout->segment_entries);
	uint64_t slice = pages_word(pages, address + layout->segment_header_slices);
	if (!slice || slice >= entries || bytes > INT64_MAX || bytes % layout->slice_bytes ||
	    slices != bytes / layout->slice_bytes ||
	    entries != MIN(slices, layout->segment_bytes / layout->slice_bytes))
		return 0;

	blocks_start(survey->blocks, address, BLOCK_OVERHEAD);
	while (slice < entries && budget_holds(survey->budget)) {
		uint64_t header = address + layout->segment_pages + slice * layout->page_bytes;
		uint64_t count = (uint32_t)pages_word(pages, header + layout->page_slice_count);
		uint64_t start = address + slice * layout->slice_bytes;
		if (count && count <= slices - slice) {
			read_run(survey, header,
				 (struct span){ start, start + count * layout->slice_bytes });
			slice += count;
		} else {
			/* It was split or joined while we read. */
			blocks_start(survey->blocks, start, BLOCK_UNKNOWN);
			slice++;
		}
	}
	return address + bytes;
}
