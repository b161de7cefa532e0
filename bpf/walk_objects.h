/*
 * Lets the frame walker go from a frame's variable to what that refers to, by name, at the moment
 * of a sample. User space has fuller readers in cpython/objects.c, but a request is gone before it
 * could look. Each step checks the type of the object in hand, and returns 0 on failure.
 *
 * Linux 6.1 allows three calls below a step of the walk, and a loop's callback is one of them.
 */
#ifndef SCALENE_WALK_OBJECTS_H
#define SCALENE_WALK_OBJECTS_H

#include "walk_frames.h"

#ifdef WALK_OWN_MEMORY
#define WALK_NOTES 4096
#else
#define WALK_NOTES 16384
#endif
#define MAX_BASES 16

/* These have not moved since before 3.8. */
#define TYPE_IS_LIST (1U << 25)
#define TYPE_IS_TUPLE (1U << 26)
#define TYPE_IS_STR (1U << 28)
#define TYPE_IS_DICT (1U << 29)
#define TYPE_IS_HEAP (1U << 9)
#define MEMBER_BYTES 40 /* of a PyMemberDef, which begins with its name */
#define MEMBER_OFFSET 16

/* Words after an object's header. */
#define DICT_KEYS_WORD 2
#define DICT_VALUES_WORD 3
#define LIST_ITEMS_WORD 1

/* Facts that hold as long as their keys do, each in one word, so that all threads can share them.
 */
static __u64 walk_notes[WALK_NOTES];

/* Returns 0 if there is none. */
WALK_INLINE __u32 walk_noted(__u64 key)
{
	__u64 note = *(volatile __u64 *)&walk_notes[key % WALK_NOTES];
	return (note ^ key) >> 32 ? 0 : (__u32)note;
}

WALK_INLINE void walk_note(__u64 key, __u32 value)
{
	*(volatile __u64 *)&walk_notes[key % WALK_NOTES] = key >> 32 << 32 | value;
}

WALK_INLINE __u32 walk_tag(const union walk_name *name)
{
	__u64 hash = 0;
	for (__u64 i = 0; i < WALK_NAME_BYTES / 8; i++)
		hash = walk_mix(hash, name->words[i]);
	return (__u32)(hash >> 32) | 1;
}

/* Not inlined, unlike walk_word(): the verifier then has no branch to follow at each of its uses.
 */
WALK_FUNCTION __u64 walk_pointer(struct walk *walk, __u64 base, __u64 offset)
{
	if (!walk || !base || walk_read(walk, &walk->search.word, 8, base + offset))
		return 0;
	return walk->search.word;
}

WALK_INLINE __u64 walk_field(struct walk *walk, __u64 object, __u64 index)
{
	return walk_pointer(walk, object, walk->py.object_type + 8 + 8 * index);
}

WALK_INLINE __u64 walk_type(struct walk *walk, __u64 object)
{
	return walk_pointer(walk, object, walk->py.object_type);
}

WALK_INLINE __u64 walk_type_flags(struct walk *walk, __u64 object)
{
	return walk_pointer(walk, walk_type(walk, object), walk->py.objects.type_flags);
}

/* Whether its type's name begins with these 8 characters, or is these fewer. */
#define WALK_IS(walk, object, name)                                                                \
	walk_type_begins(walk, object, *(const walk_u64 *)(name "\0\0\0\0\0\0\0"), sizeof(name))

WALK_INLINE int walk_type_begins(struct walk *walk, __u64 object, __u64 start, __u64 bytes)
{
	__u64 name = walk_pointer(walk, walk_type(walk, object), walk->py.objects.type_name);
	walk->search.word = 0;
	return name && !walk_read(walk, &walk->search.word, bytes < 8 ? bytes : 8, name) &&
	       walk->search.word == start;
}

/* Sets walk->part_address and walk->part.char_bytes, and returns the length of a str; or -1. */
WALK_INLINE __s64 walk_locate_text(struct walk *walk, __u64 string)
{
	const struct py_layout *py = &walk->py;
	if (walk_read(walk, walk->object, py->str_ascii_data, string))
		return -1;
	__u32 state = FIELD32(walk->object, py->str_state) >> (py->str_kind_shift & 31);
	__u64 length = FIELD64(walk->object, py->str_length);
	walk->part.char_bytes = state & STR_KIND_BITS;
	walk->part_address =
		string + (state & STR_IS_ASCII ? py->str_ascii_data : py->str_compact_data);
	return state & STR_IS_COMPACT && length <= MAX_CODE_PART_BYTES ? (__s64)length : -1;
}

/* The tag of a key, or of a member's C string. What cannot be a name of ours has an even one. */
WALK_INLINE __u32 walk_read_tag(struct walk *walk, __u64 key)
{
	struct walk_search *search = &walk->search;
	__builtin_memset(&search->text, 0, sizeof(search->text));
	__u64 length = search->name_length + 1;
	if (search->stride != MEMBER_BYTES) {
		length = walk_locate_text(walk, key);
		key = walk->part_address;
	}
	KEEP_BOUNDS(length);
	if (length >= WALK_NAME_BYTES)
		return 2;
	return walk_read(walk, &search->text, (__u32)length, key) ? 0 : walk_tag(&search->text);
}

/* Most keys are interned, so a note spares reading those that were not the name before. */
WALK_INLINE int walk_key_matches(struct walk *walk, __u64 key)
{
	const struct walk_search *search = &walk->search;
	/* Of a C string only as much is read as the name has. */
	__u64 length = search->stride == MEMBER_BYTES ? search->name_length : 0;
	__u64 note = walk_mix(walk_mix(walk->salt + length, key), key);
	__u32 tag = walk_noted(note);
	if (!key || (tag && tag != search->tag))
		return 0;
	tag = walk_read_tag(walk, key);
	walk_note(note, tag);
	return tag == search->tag;
}

WALK_FUNCTION int walk_next_entry(struct walk *walk)
{
	if (!walk || walk->search.index >= walk->search.count)
		return WALK_STOP;
	struct walk_search *search = &walk->search;
	__u64 at = (__u64)search->index * search->stride + search->key_at;
	KEEP_BOUNDS(at);
	if (walk_key_matches(walk, FIELD64(walk->window, at & (FRAME_WINDOW_BYTES - 1))))
		return WALK_STOP;
	search->index++;
	return WALK_CONTINUE;
}
WALK_LOOP(walk_next_entry)

/*
 * Returns the index of the entry with the name that is sought, or -1. It looks only at as many as
 * fit in walk->window.
 */
WALK_FUNCTION __s64 walk_find_entry(struct walk *walk, __u64 entries, __u64 count, __u64 stride)
{
	if (!walk || !stride)
		return -1;
	struct walk_search *search = &walk->search;
	search->count = count < FRAME_WINDOW_BYTES / stride ? count : FRAME_WINDOW_BYTES / stride;
	search->stride = stride;
	search->key_at = stride == 24 ? 8 : 0; /* after a hash */
	search->index = 0;
	__u64 bytes = search->count * stride;
	KEEP_BOUNDS(bytes);
	if (bytes > FRAME_WINDOW_BYTES || walk_read(walk, walk->window, (__u32)bytes, entries))
		return -1;
	walk_next_entry_loop(walk, FRAME_WINDOW_BYTES / 8);
	return search->index < search->count ? (__s64)search->index : -1;
}

WALK_INLINE __u64 walk_length(struct walk *walk, __u64 object)
{
	return walk_pointer(walk, object, walk->py.bytes_size);
}

/* Returns how many bytes lie before the entries of a dictionary's keys; or 0. */
WALK_FUNCTION __u64 walk_measure_keys(struct walk *walk, __u64 keys)
{
	if (!walk || !keys || walk_read(walk, walk->object, 40, keys))
		return 0;
	__u64 sizes = FIELD64(walk->object, 8);
	if (walk->py.objects.minor >= 11) {
		walk->search.count = FIELD64(walk->object, 24);
		walk->search.stride = sizes >> 16 & 0xff ? 16 : 24;
		return 32 + (1ULL << (sizes >> 8 & 63));
	}
	walk->search.count = FIELD64(walk->object, 32);
	walk->search.stride = 24;
	return 40 + sizes * (1 + (sizes > 0xff) + 2 * (sizes > 0xffff));
}

/* `values` is 0 unless they are kept apart from the keys. */
WALK_INLINE __u64 walk_look_up(struct walk *walk, __u64 keys, __u64 values)
{
	const struct walk_search *search = &walk->search;
	__u64 header = walk_measure_keys(walk, keys);
	__s64 index =
		header ? walk_find_entry(walk, keys + header, search->count, search->stride) : -1;
	if (index < 0)
		return 0;
	return values ? walk_pointer(walk, values, walk->py.objects.values_items + 8 * index)
		      : walk_pointer(walk, keys + header, (index + 1) * search->stride - 8);
}

WALK_INLINE __u64 walk_key(struct walk *walk, __u64 dict)
{
	if (!(walk_type_flags(walk, dict) & TYPE_IS_DICT))
		return 0;
	__u64 keys = walk_field(walk, dict, DICT_KEYS_WORD);
	return walk_look_up(walk, keys, walk_field(walk, dict, DICT_VALUES_WORD));
}

WALK_INLINE __u64 walk_item(struct walk *walk, __u64 sequence, __u64 index)
{
	__u64 flags = walk_type_flags(walk, sequence);
	if (!(flags & (TYPE_IS_LIST | TYPE_IS_TUPLE)) || index >= walk_length(walk, sequence))
		return 0;
	return walk_pointer(walk,
			    flags & TYPE_IS_LIST ? walk_field(walk, sequence, LIST_ITEMS_WORD)
						 : sequence + walk->py.objects.tuple_items,
			    8 * index);
}

/* Sets search.keys and search.values to those of an instance's attributes. Either may be 0. */
WALK_FUNCTION int walk_locate_attributes(struct walk *walk, __u64 instance)
{
	if (!walk)
		return 0;
	const struct walk_layout *py = &walk->py.objects;
	struct walk_search *search = &walk->search;
	__u64 flags = walk_pointer(walk, search->type, py->type_flags);
	__u64 dict = 0;
	search->values = 0;
	if (!(flags & py->managed_dict_flag)) {
		__s64 offset = (__s64)walk_pointer(walk, search->type, py->type_dict_offset);
		dict = offset > 0 ? walk_pointer(walk, instance, offset) : 0;
	} else if ((dict = walk_pointer(walk, instance, (__s64)py->managed_dict)) & 1) {
		search->values = dict + 1; /* 3.12 */
	} else if (!dict && py->minor == 11) {
		search->values = walk_pointer(walk, instance, (__s64)py->managed_dict - 8);
	} else if (!dict && flags & py->inline_values_flag) {
		search->values = instance + walk_pointer(walk, search->type, py->type_size);
		if (!(__u8)walk_pointer(walk, search->values, py->values_valid))
			search->values = 0;
	}
	if (search->values) {
		search->keys = walk_pointer(walk, search->type, py->type_shared_keys);
	} else {
		search->keys = walk_field(walk, dict, DICT_KEYS_WORD);
		search->values = walk_field(walk, dict, DICT_VALUES_WORD);
	}
	return 0;
}

/* Looks in the __slots__ of search.type. The size of a class is the number of those. */
WALK_INLINE __u64 walk_slot(struct walk *walk, __u64 instance)
{
	const struct walk_layout *py = &walk->py.objects;
	__u64 count = walk_length(walk, walk->search.type);
	__u64 members = count ? walk_pointer(walk, walk->search.type, py->type_members) : 0;
	__s64 index = members ? walk_find_entry(walk, members, count, MEMBER_BYTES) : -1;
	if (index < 0)
		return 0;
	return walk_pointer(walk, instance,
			    walk_pointer(walk, members, index * MEMBER_BYTES + MEMBER_OFFSET));
}

WALK_INLINE __u64 walk_cell_value(struct walk *walk, __u64 object)
{
	return WALK_IS(walk, object, "cell") ? walk_field(walk, object, 0) : object;
}

WALK_INLINE __s64 walk_find_name(struct walk *walk, __u64 names)
{
	return walk_find_entry(walk, names + walk->py.objects.tuple_items, walk_length(walk, names),
			       8);
}

/* A function's free variables are the last of its code's. */
WALK_INLINE __u64 walk_free_variable(struct walk *walk, __u64 function)
{
	const struct walk_layout *py = &walk->py.objects;
	if (!WALK_IS(walk, function, "function"))
		return 0;
	__u64 names = walk_pointer(walk, walk_pointer(walk, function, py->function_code),
				   py->code_variables[py->minor >= 11 ? 0 : 2]);
	__s64 index = walk_find_name(walk, names);
	if (index < 0)
		return 0;
	index -= (__s64)walk_length(walk, names);
	__u64 closure = walk_pointer(walk, function, py->function_closure);
	return walk_field(walk, walk_item(walk, closure, walk_length(walk, closure) + index), 0);
}

#endif
