#include "heap/analysis.h"

#include "cpython/roots.h"
#include "heap/allocators/survey.h"
#include "heap/census.h"
#include "heap/holders.h"

/* What the linker takes for each block, before any reference. */
#define BYTES_PER_BLOCK 8

struct readers {
	struct object_reader listed, new, constants;
};

static struct readers readers_of(struct pages *pages, const struct cpython_version *version,
				 const struct py_layout *layout)
{
	struct object_reader reader = object_reader_for(-1, version, layout);
	reader.source = pages;
	struct readers readers = { reader, reader, reader };
	readers.listed.read = pages_read;
	readers.new.read = pages_read_new;
	readers.constants.read = pages_read_constants;
	return readers;
}

static void explain(const struct survey *survey, const struct readers *readers, const GArray *roots,
		    struct heap *heap)
{
	/* No word is more than one reference, unless the heap is forged. */
	struct linker *linker = linker_create(
		survey->blocks, pages_count(survey->pages) * PAGE_BYTES / 8, survey->budget);
	census_take(survey, &readers->new, linker, heap);
	if (!budget_holds(survey->budget)) {
		linker_destroy(linker);
		return;
	}
	struct graph graph = linker_make_graph(linker, roots);
	linker_destroy(linker);
	struct reach reach = reach_find(&graph, roots);
	heap_set_garbage(heap, reach.garbage_bytes / BYTES_PER_MB);
	holders_list(&(struct path_sources){ survey, &readers->constants, &graph, &reach, roots },
		     heap);
	reach_clear(&reach);
	linker_clear_graph(&graph);
}

struct heap *analysis_of(struct pages *pages, const struct cpython_version *version,
			 const struct py_layout *layout, struct budget *budget)
{
	struct readers readers = readers_of(pages, version, layout);
	struct survey survey = { pages, blocks_create(pages, budget), budget, &readers.listed,
				 object_types_create(&readers.listed, &readers.constants) };
	struct roots roots = roots_find(&readers.constants);
	survey_pages(&survey, roots.stacks);
	struct heap *heap = heap_create();
	if (budget_allows(budget, (uint64_t)blocks_count(survey.blocks) * BYTES_PER_BLOCK))
		explain(&survey, &readers, roots.all, heap);
	if (!budget_holds(budget))
		g_clear_pointer(&heap, heap_destroy);
	roots_clear(&roots);
	object_types_destroy(survey.types);
	blocks_destroy(survey.blocks);
	return heap;
}
