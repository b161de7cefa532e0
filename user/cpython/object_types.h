/* Tells a live object from other memory, by its count of references and its type. */
#ifndef SCALENE_CPYTHON_OBJECT_TYPES_H
#define SCALENE_CPYTHON_OBJECT_TYPES_H

#include "cpython/objects.h"

#define MAX_TYPES 1000000
/* The most words that the header of an object has, in any build. */
#define HEADER_WORDS 4
/* The count of an object that is immortal, or whose count is put off until a collection. */
#define UNCOUNTED UINT32_MAX

/* The built-in type that a type derives from, where its layout matters. */
enum type_family {
	FAMILY_OTHER,
	FAMILY_FLOAT,
	FAMILY_INT,
	FAMILY_STR,
	FAMILY_BYTES,
	FAMILY_BYTEARRAY,
	FAMILY_ARRAY,
	FAMILY_NUMPY_ARRAY,
	FAMILY_TUPLE,
	FAMILY_LIST,
	FAMILY_DEQUE,
	FAMILY_DICT,
	FAMILY_SET,
	FAMILY_WEAK,
	FAMILY_TYPE,
	FAMILY_MODULE,
	FAMILY_FUNCTION,
	FAMILY_CELL,
	FAMILY_CODE,
	FAMILY_GENERATOR,
	FAMILY_FRAME,
};

struct object_type {
	uint64_t address;
	unsigned index; /* in the order in which they were met */
	const struct object_type *base;
	enum type_family family;
	uint64_t family_size; /* how much of an instance is that built-in type's */
	bool is_ordered_dict;
	uint64_t flags, size, item_size, shared_keys;
	int64_t dict_offset, weak_offset;
	unsigned prefix_bytes; /* of an instance's block that come before the instance */
};

struct object_types;

/* From 3.13 the target says where an object has its type. Nothing here may be used if it lies. */
bool object_types_know_header(const struct cpython_version *version, const struct py_layout *py);

/* `names` may read constants in libraries too. Both readers must outlast the result. */
struct object_types *object_types_create(const struct object_reader *reader,
					 const struct object_reader *names);
void object_types_destroy(struct object_types *types);

/* Returns NULL unless there is a type at the address. */
const struct object_type *object_types_find(struct object_types *types, uint64_t address);
const struct object_type *object_types_at(const struct object_types *types, unsigned index);
/* As in "dict" or "shop.Order". The caller frees it. */
char *object_types_name(const struct object_types *types, const struct object_type *type);

/*
 * Given a copy of an object's header, returns its type or else NULL. The count is 0 for an object
 * that has died, and may wait on one of the interpreter's lists to be used again.
 */
const struct object_type *object_types_identify(struct object_types *types, const uint64_t *header,
						uint32_t *count);

#endif
