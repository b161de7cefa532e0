/* A whole look at a heap: the allocators, the objects, the graph and the names. */
#include "fuzz.h"
#include "heap/analysis.h"
#include "heap/sums.h"
#include "profile/json/heap_object.h"

/* seeds/heaps.py has these too. The address suits a heap of any allocator. */
#define BASE (UINT64_C(64) << 20)
#define BREAK_PAGES 4
#define PAGES 6
#define TYPE_OF_TYPES (BASE + 32)
#define RUNTIME (BASE + 3 * PAGE_BYTES)
#define LIMIT_NS (100 * NS_PER_MS)

/* Where the target states offsets, these are as in a real one, since the rest would be in vain. */
static struct py_layout layout_of(const struct cpython_version *version, const uint8_t *data,
				  size_t size)
{
	struct py_layout py = fuzz_layout(version, data, size);
	py.object_type = (uint8_t)(version->objects.shared_count + 8);
	py.bytes_size = py.str_length = py.object_type + 8;
	py.str_state = py.object_type + 24;
	py.str_ascii_data = py.object_type + 40;
	py.runtime = RUNTIME;
	py.code_type = TYPE_OF_TYPES;
	return py;
}

static void check(const struct heap *heap)
{
	for (int part = 0; part < HEAP_PARTS; part++)
		g_assert_true(heap->parts[part].mb >= 0);
	for (int i = 0; i < (int)heap->holders->len; i++) {
		const struct heap_holder *holder = heap_holder_at(heap, i);
		g_assert_true(holder->parent < i && holder->amount.mb >= 0);
	}
	json_t *object = heap_json(heap);
	struct reader reader = { 0 };
	heap_destroy(read_heap(&reader, object));
	g_assert_null(reader.faulty_field);
	json_decref(object);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static uint8_t memory[8 * PAGE_BYTES];
	if (size < 2)
		return 0;
	/* The last two bytes choose, so that the memory keeps its alignment. */
	const struct cpython_version *version = fuzz_version(data[size - 1]);
	uint8_t traits = data[size - 2];
	memset(memory, 0, sizeof(memory));
	memcpy(memory, data, MIN(size, sizeof(memory)));
	fuzz_memory(memory, sizeof(memory));

	struct budget budget = budget_create(LIMIT_NS, INT64_MAX, NULL);
	struct pages *pages = pages_create(-1, -1, &budget);
	for (uint64_t page = 0; page < PAGES; page++) {
		uint64_t address = BASE + page * PAGE_BYTES;
		enum area area = page < BREAK_PAGES && traits & 1 ? AREA_BREAK : AREA_MAPPED;
		pages_add_mapping(pages,
				  (struct region){ { address, address + PAGE_BYTES }, area, true });
		if (page != traits >> 4U || !page)
			pages_add(pages, address, traits & 2 && page == 2 ? 0 : 1);
	}
	struct py_layout py = layout_of(version, data + size / 2, size / 2);
	struct heap *heap = analysis_of(pages, version, &py, &budget);
	pages_destroy(pages);
	g_assert_true(!heap == (budget.shortage != NO_SHORTAGE));
	if (heap) {
		struct heap *sum = heap_create();
		heap_sums_add(sum, heap);
		heap_sums_compare(sum, heap);
		heap_finish(sum);
		check(sum);
		heap_destroy(sum);
	}
	heap_destroy(heap);
	return 0;
}
