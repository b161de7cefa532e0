/* Names nodes by the way to them, as "app.registry.orders". It reads the target again for that. */
#ifndef SCALENE_HEAP_PATHS_H
#define SCALENE_HEAP_PATHS_H

#include "cpython/reference_names.h"
#include "heap/allocators/allocator.h"
#include "heap/reach.h"

#define UNSEEN_HOLDER "<C code>"

struct path {
	uint32_t node;
	char *text;
	const char *last_step; /* the end of the text */
	char *type;
	uint64_t address;
	enum type_family family;
	enum step_kind kind; /* of the last step */
	enum role role;
	bool has_position; /* in any step, so that it may soon lead elsewhere */
};

struct path_sources {
	const struct survey *survey;
	const struct object_reader *names;
	const struct graph *graph;
	const struct reach *reach;
	const GArray *roots; /* struct root */
};

/* Returns a table from each of the nodes, an array of uint32_t, to its struct path. */
GHashTable *paths_find(const struct path_sources *sources, const GArray *nodes);

/* The name of a node's type. The caller frees it. */
char *paths_type_of(const struct path_sources *sources, uint32_t node);

#endif
