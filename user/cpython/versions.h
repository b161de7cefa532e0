/* What differs between CPython versions. The table is generated; see docs/development.md. */
#ifndef SCALENE_CPYTHON_VERSIONS_H
#define SCALENE_CPYTHON_VERSIONS_H

#include <stdbool.h>
#include <stddef.h>

#include "shared.h"

#define MAX_DEBUG_FIELDS 40

/* A member of struct py_layout whose value the interpreter states in its _Py_DebugOffsets. */
struct debug_field {
	unsigned layout_offset, layout_size;
	unsigned position; /* of the stated value in _Py_DebugOffsets */
	int adjustment;    /* for a field that is found from its neighbour */
};
#define DEBUG_FIELD(member, position, adjustment)                                                  \
	{                                                                                          \
		offsetof(struct py_layout, member), sizeof(((struct py_layout *)0)->member),       \
			position, adjustment                                                       \
	}

/* The copy of mimalloc that CPython has from 3.13. Two sizes, and then offsets. */
struct mimalloc_layout {
	__u32 segment_bytes, slice_bytes;
	__u16 segment_size, segment_slice_count, segment_header_slices, segment_entries;
	__u16 segment_pages;
	__u16 page_bytes, page_slice_count, page_capacity, page_block_size, page_free_lists[3];
};

/* What only user space reads: ordinary objects and variables. A zero means there is none. */
struct object_layout {
	__u16 type_name, type_flags, type_size, type_dict_offset;
	__u16 type_shared_keys; /* from 3.11 */
	__u32 heap_type_flag, managed_dict_flag, inline_values_flag;
	__s16 managed_dict; /* before the object */
	__u16 values_valid, values_items;
	__u16 tuple_items, list_items, dict_used, set_used;
	__u16 int_digits, int_tag;
	__u16 float_value, cell_value;
	__u16 method_self, builtin_self, builtin_definition;
	__u16 code_names;
	__u16 code_variables[3]; /* tuples of names, in the order of a frame's slots */
	__u16 code_handlers;     /* from 3.11; before that a frame has a stack of blocks */
	__u16 frame_globals;
	__u16 frame_values, frame_block_count, frame_block_levels, block_bytes;
	__s8 state_created, state_executing; /* of a coroutine, from 3.10 */
	__u16 gil_locked;

	/* What it takes to size objects and follow their references. */
	__u16 local_count, shared_count; /* of references, if free-threaded */
	__u16 gc_head_bytes;
	__u32 gc_flag, metatype_flag, preheader_flags;
	__u16 type_item_size, type_base, type_dict, type_members, type_weak_offset;
	__u16 type_qualified_name;
	__u16 values_embedded, list_allocated, set_small_table, str_utf8, weak_callback;
	__u16 bytearray_allocated, bytearray_data; /* up to 3.14; then it refers to bytes */
	__u16 function_code, function_defaults, function_keyword_defaults, function_closure;
	struct mimalloc_layout mimalloc;
};

struct cpython_version {
	int minor;
	bool free_threaded;
	struct py_layout layout; /* the parts that never move */
	struct object_layout objects;
	struct debug_field debug_fields[MAX_DEBUG_FIELDS]; /* ends at a zero position */
	bool calls_c[256];                                 /* opcodes that may call a C function */
};

/* Ends at a zero minor version. */
extern const struct cpython_version cpython_versions[];

#endif
