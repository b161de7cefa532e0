#include "cpython/bytecode_map.h"

/* Compilers align functions to this, so no other function starts in a smaller gap. */
#define FUNCTION_ALIGNMENT 16

static void keep_if_large(struct bytecode_map *map, struct span run)
{
	unsigned smallest = 0;
	for (unsigned i = 1; i < LOOP_SPANS; i++)
		if (map->loop[i].bytes < map->loop[smallest].bytes)
			smallest = i;
	if (run.start < map->start || run.end - map->start > MIN(map->bytes, UINT32_MAX) ||
	    run.end <= run.start + map->loop[smallest].bytes)
		return;
	map->loop[smallest].offset = (uint32_t)(run.start - map->start);
	map->loop[smallest].bytes = (uint32_t)(run.end - run.start);
}

struct bytecode_map bytecode_map_create(struct span code, const GArray *functions,
					const bool calls_c[256])
{
	struct bytecode_map map = { .start = code.start, .bytes = code.end - code.start };
	for (unsigned opcode = 0; opcode < 256; opcode++)
		map.calls_c[opcode / 64] |= (uint64_t)calls_c[opcode] << opcode % 64;

	/* A tail-call build has a function for each opcode, and most of them lie side by side. */
	struct span run = { 0 };
	for (guint i = 0; i < functions->len; i++) {
		struct span function = g_array_index(functions, struct span, i);
		if (i == 0 || function.start >= run.end + FUNCTION_ALIGNMENT) {
			keep_if_large(&map, run);
			run = function;
		}
		run.end = MAX(run.end, function.end);
	}
	keep_if_large(&map, run);
	return map;
}
