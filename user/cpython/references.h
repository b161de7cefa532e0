/* How large an object is, which buffers it owns and what it refers to. */
#ifndef SCALENE_CPYTHON_REFERENCES_H
#define SCALENE_CPYTHON_REFERENCES_H

#include "cpython/object_types.h"

/* No more of one container's slots are read. */
#define MAX_REFERENCES (UINT64_C(1) << 29)

struct object {
	uint64_t address;
	const struct object_type *type;
	uint64_t room; /* from its address to the end of its block */
};

enum certainty {
	/* A word that may be an address: of what it only borrows, or once had, or none at all. */
	POSSIBLE,
	/* An item of a container whose layout we know. */
	CERTAIN,
};

struct buffer {
	uint64_t address, bytes;
	bool may_be_larger; /* it fills its block */
};

struct reference_visitor {
	/* Some of the addresses may be 0. Returns false to be told no more. */
	bool (*refers)(struct reference_visitor *visitor, const uint64_t *addresses, size_t count,
		       enum certainty certainty);
	void (*owns)(struct reference_visitor *visitor, struct buffer buffer);
};

/* What was asked of the allocator for the object itself. It may exceed the room, if it is none. */
uint64_t references_own_bytes(const struct object_reader *reader, const struct object *object);

/*
 * Leaves out its type, and what it refers to weakly. Returns false if part of it could not be read.
 */
bool references_visit(const struct object_reader *reader, const struct object *object,
		      struct reference_visitor *visitor);

/* The address of an instance's dictionary, or 0. */
uint64_t references_instance_dict(const struct object_reader *reader, const struct object *object);

#endif
