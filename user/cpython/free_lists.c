#include "cpython/free_lists.h"

#define SMALLEST_TABLE_SLOTS 8
/* From 3.11 a table starts with the logarithms of its slots and of their bytes. */
#define SMALLEST_TABLE_LOGARITHMS 0x0303

static bool is_listed_type(const struct runtime *runtime, uint64_t type)
{
	return type &&
	       (type == runtime->types.floating || type == runtime->types.tuple ||
		type == runtime->types.list || type == runtime->types.dict ||
		(type == runtime->types.integer && runtime->interpreter->version->minor >= 14));
}

/* The keys of a small dict are a block of their own, with one reference and no type. */
static bool is_smallest_table(const uint64_t *words)
{
	return words[0] == 1 && (words[1] == SMALLEST_TABLE_SLOTS ||
				 (uint16_t)words[1] == SMALLEST_TABLE_LOGARITHMS);
}

bool free_list_takes(const struct runtime *runtime, const uint64_t words[FREE_LIST_HEAD_WORDS])
{
	/* The type is two words further on after the collector's links, or without the GIL. */
	return is_listed_type(runtime, words[1]) || is_listed_type(runtime, words[3]) ||
	       is_smallest_table(words);
}
