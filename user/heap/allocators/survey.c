#include "heap/allocators/survey.h"

#include "cpython/references.h"
#include "heap/allocators/glibc.h"
#include "heap/allocators/mimalloc.h"
#include "heap/allocators/pymalloc.h"

static allocator_reader *const readers[] = {
	glibc_read_heap,
	mimalloc_read_segment,
	glibc_read_mapped_chunk,
	pymalloc_read_pool,
};

/*
 * In the memory of an allocator that we do not know, objects still show by their headers. Returns
 * where it stopped, which is past the page if an object is.
 */
static uint64_t find_objects(const struct survey *survey, const struct region *region,
			     uint64_t address)
{
	uint64_t page_end = address - address % PAGE_BYTES + PAGE_BYTES;
	while (address < page_end) {
		uint64_t header[HEADER_WORDS];
		uint32_t count = 0;
		struct object object = { .address = address };
		if (pages_read(survey->pages, address, header, object_field(survey->reader, 0, 0)))
			object.type = object_types_identify(survey->types, header, &count);
		uint64_t bytes =
			object.type && count ? references_own_bytes(survey->reader, &object) : 0;
		if (!bytes || bytes > region->span.end - address) {
			address += BLOCK_ALIGNMENT;
			continue;
		}
		blocks_start(survey->blocks, address - object.type->prefix_bytes, BLOCK_USED);
		address += (bytes + BLOCK_ALIGNMENT - 1) & ~(BLOCK_ALIGNMENT - 1);
		blocks_start(survey->blocks, address, BLOCK_UNKNOWN);
	}
	return address;
}

/* A thread's stack has a guard below it, and ends with what pthread_self() points to. */
static GHashTable *find_stack_ends(const struct survey *survey, const GArray *stacks)
{
	GHashTable *ends = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < stacks->len; i++) {
		uint64_t address = g_array_index(stacks, uint64_t, i);
		const struct region *region = pages_region(survey->pages, address);
		uint64_t known = GPOINTER_TO_SIZE(g_hash_table_lookup(ends, region));
		if (region && region->is_guarded && (!known || address < known))
			g_hash_table_insert(ends, (void *)region, GSIZE_TO_POINTER(address));
	}
	return ends;
}

static uint64_t read_allocated(const struct survey *survey, const struct region *region,
			       uint64_t address)
{
	uint64_t end = 0;
	for (size_t i = 0; !end && address % PAGE_BYTES == 0 && i < G_N_ELEMENTS(readers); i++)
		end = readers[i](survey, region, address);
	return end;
}

void survey_pages(const struct survey *survey, const GArray *stacks)
{
	g_autoptr(GHashTable) stack_ends = find_stack_ends(survey, stacks);
	uint64_t address = 0;
	uint32_t index = 0;
	while ((index = pages_from(survey->pages, address)) < pages_count(survey->pages) &&
	       budget_holds(survey->budget)) {
		const struct page *page = pages_at(survey->pages, index);
		const struct region *region = pages_region(survey->pages, page->address);
		address = MAX(address, page->address);
		bool is_static = region->area == AREA_STATIC || region->area == AREA_STACK;
		uint64_t end = is_static ? 0 : read_allocated(survey, region, address);
		if (end) {
			address = end;
		} else if (is_static ||
			   address <= GPOINTER_TO_SIZE(g_hash_table_lookup(stack_ends, region))) {
			blocks_start(survey->blocks, address, BLOCK_STATIC);
			address = page->address + PAGE_BYTES;
		} else {
			blocks_start(survey->blocks, address, BLOCK_UNKNOWN);
			address = find_objects(survey, region, address);
		}
	}
	blocks_finish(survey->blocks);
}
