/*
 * Gathers references as the blocks are read, and makes a graph of those that hold. Counts decide:
 * a word that merely looks like a reference is none if better ones explain its target's count.
 */
#ifndef SCALENE_HEAP_LINKER_H
#define SCALENE_HEAP_LINKER_H

#include "cpython/references.h"
#include "heap/graph.h"

/* An object is at most this far into its block, even with the allocator's debugging hooks. */
#define MAX_OBJECT_OFFSET (3 * BLOCK_ALIGNMENT)
/* What keeps this much alive keeps its node. */
#define MIN_HOLDER_BYTES 16384

struct linker;

struct linker *linker_create(const struct blocks *blocks, uint64_t max_references,
			     struct budget *budget);
void linker_destroy(struct linker *linker);

/* Whether a used block is not yet known to be an object, or an object's buffer. */
bool linker_is_unclaimed(const struct linker *linker, uint32_t block);
/* Takes a block out of the graph. */
void linker_claim(struct linker *linker, uint32_t block);

/* First come the objects: the references of each, and then the object itself. */
void linker_add(struct linker *linker, const uint64_t *addresses, size_t count,
		enum certainty certainty);
struct linked_object {
	uint32_t block;
	uint64_t offset;
	uint32_t count; /* of references to it, or UNCOUNTED */
	double bytes, share;
	bool holds_nothing; /* by its type */
};
void linker_end_object(struct linker *linker, struct linked_object object);
/* Returns how many items of containers led to no object: one was made or freed meanwhile. */
uint64_t linker_end_objects(struct linker *linker);

/* Then the rest of memory, in the same way. */
void linker_add_from_c(struct linker *linker, const uint64_t *words, size_t count);
void linker_end_c_block(struct linker *linker, uint32_t block, double bytes);
/* For what is no block of malloc's, such as a stack. It is always alive. */
void linker_end_c_root(struct linker *linker);

/* `roots` is an array of struct root. Nothing more can be done with the linker but destroy it. */
struct graph linker_make_graph(struct linker *linker, const GArray *roots);
void linker_clear_graph(struct graph *graph);

#endif
