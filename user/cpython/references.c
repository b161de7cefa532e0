#include "cpython/references.h"

#define BATCH_WORDS 384 /* a multiple of every entry's size */
#define MAX_SHARED_KEYS (1 << 16)
#define INT_TAG_BITS 3
#define SET_DUMMY_HASH UINT64_MAX

/* No header has these. Words after the object's header; test_heap.py checks each. */
enum {
	DICT_USED = 0,
	DEQUE_FIRST_BLOCK = 1,
	DEQUE_FIRST_INDEX = 3,
	ARRAY_DATA = 1,
	ARRAY_ALLOCATED = 2,
	ARRAY_DESCRIPTION = 3,
	NUMPY_DATA = 0,
	NUMPY_DIMENSION_COUNT,
	NUMPY_DIMENSIONS,
	NUMPY_STRIDES,
	NUMPY_BASE,
	NUMPY_DTYPE,
	NUMPY_FLAGS,
	NUMPY_FIELDS,
	DTYPE_KIND = 1,
};
/* A deque's block has a link on each side of its items. */
#define DEQUE_BLOCK_ITEMS 64
#define DEQUE_BLOCK_BYTES (UINT64_C(8) * (DEQUE_BLOCK_ITEMS + 2))
#define ORDER_NODE_NEXT 16
#define ORDER_NODE_BYTES 32
#define NUMPY_MAX_DIMENSIONS 64
#define NUMPY_OWNS_DATA 4

struct visit {
	const struct object_reader *reader;
	const struct object *object;
	struct reference_visitor *visitor;
	bool is_whole, is_over;
};

static uint64_t round_to_word(uint64_t bytes)
{
	return (bytes + 7) & ~UINT64_C(7);
}

static uint64_t word_at(const struct visit *visit, uint64_t offset)
{
	return object_word(visit->reader, visit->object->address + offset);
}

static uint64_t field(const struct visit *visit, unsigned index)
{
	return word_at(visit, object_field(visit->reader, 0, index));
}

static void report(struct visit *visit, const uint64_t *words, size_t count,
		   enum certainty certainty)
{
	visit->is_over =
		visit->is_over || !visit->visitor->refers(visit->visitor, words, count, certainty);
}

static void own(const struct visit *visit, uint64_t address, uint64_t bytes, bool may_be_larger)
{
	if (address && bytes)
		visit->visitor->owns(visit->visitor,
				     (struct buffer){ address, bytes, may_be_larger });
}

/* How the words of a table are to be taken. */
enum table {
	ITEMS,
	FIELDS,
	TAGGED_FIELDS,
	HASHED_ENTRIES, /* hash, key, value */
	SET_ENTRIES,    /* key, hash */
};

static void visit_table(struct visit *visit, uint64_t address, uint64_t count, enum table table)
{
	visit->is_whole &= count <= MAX_REFERENCES;
	for (count = MIN(count, MAX_REFERENCES); count && !visit->is_over;) {
		uint64_t words[BATCH_WORDS];
		size_t batch = MIN(count, BATCH_WORDS);
		if (!object_read(visit->reader, address, words, 8 * batch)) {
			visit->is_whole = false;
			return;
		}
		for (size_t i = 0; table == HASHED_ENTRIES && i < batch; i += 3)
			words[i] = 0;
		for (size_t i = 0; table == SET_ENTRIES && i + 1 < batch; i += 2) {
			words[i] = words[i + 1] == SET_DUMMY_HASH ? 0 : words[i];
			words[i + 1] = 0;
		}
		for (size_t i = 0; table == TAGGED_FIELDS && i < batch; i++)
			words[i] &= ~STACKREF_TAG_BITS;
		report(visit, words, batch,
		       table == FIELDS || table == TAGGED_FIELDS ? POSSIBLE : CERTAIN);
		address += 8 * batch;
		count -= batch;
	}
}

static void visit_fields(struct visit *visit, uint64_t from, uint64_t to, enum table table)
{
	from = round_to_word(from);
	to = MIN(to, visit->object->room);
	/* The list of weak references to it keeps none of them alive. */
	uint64_t weak = (uint64_t)visit->object->type->weak_offset;
	if (weak >= from && weak < to) {
		visit_table(visit, visit->object->address + from, (weak - from) / 8, table);
		from = weak + 8;
	}
	if (from < to)
		visit_table(visit, visit->object->address + from, (to - from) / 8, table);
}

static uint64_t item_count(const struct object_reader *reader, const struct object *object)
{
	if (object->type->family == FAMILY_INT && reader->objects->int_tag)
		return object_word(reader, object->address + reader->objects->int_tag) >>
		       INT_TAG_BITS;
	uint64_t count = object_length(reader, object->address);
	return count > INT64_MAX ? -count : count;
}

static uint64_t size_with_items(const struct object_reader *reader, const struct object *object)
{
	const struct object_type *type = object->type;
	/* The limit keeps the product from overflowing. */
	uint64_t count = type->item_size ? item_count(reader, object) : 0;
	return type->size + type->item_size * MIN(count, UINT64_C(1) << 48);
}

struct text {
	uint64_t bytes; /* of its characters */
	bool is_compact, is_ascii;
};

static struct text read_text(const struct object_reader *reader, uint64_t string)
{
	const struct py_layout *py = reader->py;
	uint32_t state =
		(uint32_t)object_word(reader, string + py->str_state) >> py->str_kind_shift;
	uint64_t length = object_word(reader, string + py->str_length);
	return (struct text){ (MIN(length, UINT64_C(1) << 48) + 1) * (state & STR_KIND_BITS),
			      state & STR_IS_COMPACT, state & STR_IS_ASCII };
}

static bool has_inline_values(const struct object_reader *reader, const struct object *object)
{
	return object->type->flags & reader->objects->inline_values_flag;
}

/* From 3.13 an array of values starts with its capacity. */
static uint64_t value_count(const struct object_reader *reader, uint64_t values, uint64_t keys)
{
	if (reader->objects->values_valid)
		return (uint8_t)object_word(reader, values);
	uint64_t count = object_dict_entries(reader, keys).count;
	return MIN(count, MAX_SHARED_KEYS);
}

uint64_t references_own_bytes(const struct object_reader *reader, const struct object *object)
{
	const struct object_type *type = object->type;
	switch (type->family) {
	case FAMILY_STR: {
		struct text text = read_text(reader, object->address);
		if (!text.is_compact)
			return type->size;
		return text.bytes +
		       (text.is_ascii ? reader->py->str_ascii_data : reader->py->str_compact_data);
	}
	case FAMILY_BYTES:
		return size_with_items(reader, object);
	case FAMILY_INT:
	case FAMILY_TUPLE:
		return round_to_word(size_with_items(reader, object));
	default:
		break;
	}
	if (has_inline_values(reader, object)) {
		/* Each value has a byte too, for its place in the order of insertion. */
		uint64_t count = value_count(reader, object->address + type->size, 0);
		return type->size + reader->objects->values_items + 8 * count +
		       round_to_word(count);
	}
	/* The others with items do not all say how many. */
	return type->item_size ? MAX(object->room, type->size) : type->size;
}

uint64_t references_instance_dict(const struct object_reader *reader, const struct object *object)
{
	const struct object_type *type = object->type;
	if (type->flags & reader->objects->managed_dict_flag) {
		uint64_t dict = object_word(
			reader, object->address + (uint64_t)reader->objects->managed_dict);
		return dict & 1 ? 0 : dict;
	}
	if (!type->dict_offset)
		return 0;
	uint64_t origin =
		type->dict_offset < 0 ? round_to_word(size_with_items(reader, object)) : 0;
	return object_word(reader, object->address + origin + (uint64_t)type->dict_offset);
}

static void visit_values(struct visit *visit, uint64_t values, uint64_t keys, bool is_inline)
{
	uint64_t count = value_count(visit->reader, values, keys);
	if (!is_inline)
		own(visit, values, 8 * count, true);
	visit_table(visit, values + visit->reader->objects->values_items, count, ITEMS);
}

static void visit_attributes(struct visit *visit)
{
	const struct object_reader *reader = visit->reader;
	const struct object *object = visit->object;
	const struct object_type *type = object->type;
	bool is_managed = type->flags & reader->objects->managed_dict_flag;
	if (!is_managed && type->dict_offset >= 0)
		return; /* It is among the fields. */
	uint64_t dict = references_instance_dict(reader, object);
	report(visit, &dict, 1, CERTAIN);
	if (!is_managed)
		return;
	/* Inline values stay the instance's when a dictionary is made for them. */
	bool is_inline = has_inline_values(reader, object);
	uint64_t slot = is_inline ? 0 : word_at(visit, (uint64_t)reader->objects->managed_dict);
	uint64_t values = object_bare_values(reader, object->address, type->address, slot);
	if (values)
		visit_values(visit, values, type->shared_keys, is_inline);
}

static void visit_dict(struct visit *visit)
{
	const struct object_reader *reader = visit->reader;
	uint64_t keys = field(visit, DICT_KEYS);
	uint64_t values = field(visit, DICT_VALUES);
	if (values) {
		unsigned embedded = reader->objects->values_embedded;
		if (!embedded || !(uint8_t)object_word(reader, values + embedded))
			visit_values(visit, values, keys, false);
		return;
	}
	struct dict_entries entries = object_dict_entries(reader, keys);
	if (entries.count > entries.capacity || entries.capacity > MAX_REFERENCES ||
	    !entries.capacity) {
		visit->is_whole &= !field(visit, DICT_USED);
		return;
	}
	own(visit, keys, entries.address - keys + 8 * entries.capacity * entries.words, false);
	visit_table(visit, entries.address, entries.count * entries.words,
		    entries.words == 3 ? HASHED_ENTRIES : ITEMS);
}

/* An OrderedDict has a list of nodes, which borrow the keys, and a table of those nodes. */
static void visit_order(struct visit *visit)
{
	struct {
		uint64_t first, last, table, table_size;
	} order;
	if (!object_read(visit->reader, visit->object->address + visit->object->type->family_size,
			 &order, sizeof(order)))
		return;
	own(visit, order.table, 8 * order.table_size, false);
	uint64_t left = field(visit, DICT_USED);
	left = MIN(left, MAX_REFERENCES);
	for (uint64_t node = order.first; node && left-- && !visit->is_over;
	     node = object_word(visit->reader, node + ORDER_NODE_NEXT)) {
		own(visit, node, ORDER_NODE_BYTES, false);
		report(visit, NULL, 0, CERTAIN); /* so that the visitor can end it */
	}
}

static void visit_list(struct visit *visit)
{
	const struct object_layout *objects = visit->reader->objects;
	uint64_t items = word_at(visit, objects->list_items);
	uint64_t allocated = word_at(visit, objects->list_allocated);
	uint64_t length = object_length(visit->reader, visit->object->address);
	/* A list that is being sorted has hidden its items, and has -1 here. */
	if (length > allocated || allocated > INT64_MAX / 8) {
		visit->is_whole = false;
		return;
	}
	own(visit, items, 8 * allocated, false);
	visit_table(visit, items, length, ITEMS);
}

static void visit_set(struct visit *visit)
{
	uint64_t table = field(visit, SET_TABLE);
	uint64_t mask = field(visit, SET_MASK);
	uint64_t words = 2 * (MIN(mask, MAX_REFERENCES) + 1);
	if (table != visit->object->address + visit->reader->objects->set_small_table)
		own(visit, table, 8 * words, false);
	visit_table(visit, table, words, SET_ENTRIES);
}

static void visit_deque(struct visit *visit)
{
	uint64_t left = object_length(visit->reader, visit->object->address);
	uint64_t block = field(visit, DEQUE_FIRST_BLOCK);
	uint64_t index = field(visit, DEQUE_FIRST_INDEX);
	if (index >= DEQUE_BLOCK_ITEMS || left > MAX_REFERENCES) {
		visit->is_whole = false;
		return;
	}
	do {
		uint64_t count = MIN(left, DEQUE_BLOCK_ITEMS - index);
		own(visit, block, DEQUE_BLOCK_BYTES, false);
		visit_table(visit, block + 8 + 8 * index, count, ITEMS);
		block = object_word(visit->reader, block + DEQUE_BLOCK_BYTES - 8);
		left -= count;
		index = 0;
	} while (left && visit->is_whole && !visit->is_over);
}

static void visit_text(struct visit *visit)
{
	const struct object_reader *reader = visit->reader;
	struct text text = read_text(reader, visit->object->address);
	if (text.is_compact && text.is_ascii)
		return;
	uint64_t data = text.is_compact ? 0 : word_at(visit, reader->py->str_compact_data);
	uint64_t utf8 = word_at(visit, reader->objects->str_utf8);
	own(visit, data, text.bytes, false);
	/* Its length comes just before. */
	if (utf8 != data)
		own(visit, utf8, word_at(visit, reader->objects->str_utf8 - 8U) + 1, false);
}

static void visit_array(struct visit *visit)
{
	/* A description has a letter and then the size of an item, up to 3.14. */
	uint64_t size = object_word(visit->reader, field(visit, ARRAY_DESCRIPTION)) >> 32;
	bool is_known = size && size <= 16;
	own(visit, field(visit, ARRAY_DATA), field(visit, ARRAY_ALLOCATED) * (is_known ? size : 1),
	    !is_known);
}

static void visit_numpy_array(struct visit *visit)
{
	const struct object_reader *reader = visit->reader;
	uint64_t array[NUMPY_FIELDS];
	uint64_t shape[NUMPY_MAX_DIMENSIONS];
	uint64_t strides[NUMPY_MAX_DIMENSIONS];
	size_t count = 0;
	if (!object_read(reader, object_field(reader, visit->object->address, 0), array,
			 sizeof(array)) ||
	    (count = (uint32_t)array[NUMPY_DIMENSION_COUNT]) > NUMPY_MAX_DIMENSIONS ||
	    !object_read(reader, array[NUMPY_DIMENSIONS], shape, 8 * count) ||
	    !object_read(reader, array[NUMPY_STRIDES], strides, 8 * count)) {
		visit->is_whole = false;
		return;
	}
	own(visit, array[NUMPY_DIMENSIONS], 16 * count, false);
	report(visit, &array[NUMPY_BASE], 1, CERTAIN);
	report(visit, &array[NUMPY_DTYPE], 1, CERTAIN);
	if (!(array[NUMPY_FLAGS] & NUMPY_OWNS_DATA))
		return;
	/* An array that owns its data has no gaps. A stride means nothing where the length is 1. */
	uint64_t bytes = 0;
	uint64_t items = 1;
	for (size_t i = 0; i < count; i++) {
		bytes = MAX(bytes, shape[i] > 1 ? shape[i] * strides[i] : 0);
		items *= shape[i];
	}
	bool is_known = bytes && items;
	own(visit, array[NUMPY_DATA], is_known ? bytes : 1, !is_known);
	if ((char)object_word(reader, object_field(reader, array[NUMPY_DTYPE], DTYPE_KIND)) == 'O')
		visit_table(visit, array[NUMPY_DATA], items, ITEMS);
}

/* Returns how much of the object it has dealt with. */
static uint64_t visit_family(struct visit *visit)
{
	const struct object_reader *reader = visit->reader;
	const struct object_layout *objects = reader->objects;
	const struct object *object = visit->object;
	uint64_t header = object_field(reader, 0, 0);
	switch (object->type->family) {
	case FAMILY_FLOAT:
		break;
	case FAMILY_INT:
	case FAMILY_BYTES:
		return object->type->size; /* What has items can have no slots. */
	case FAMILY_TUPLE:
		visit_table(visit, object->address + objects->tuple_items,
			    MIN(item_count(reader, object), object->room / 8), ITEMS);
		return object->type->size;
	case FAMILY_STR:
		visit_text(visit);
		break;
	case FAMILY_BYTEARRAY:
		if (!objects->bytearray_data)
			return header;
		own(visit, word_at(visit, objects->bytearray_data),
		    word_at(visit, objects->bytearray_allocated), false);
		break;
	case FAMILY_ARRAY:
		visit_array(visit);
		break;
	case FAMILY_NUMPY_ARRAY:
		visit_numpy_array(visit);
		break;
	case FAMILY_LIST:
		visit_list(visit);
		break;
	case FAMILY_DEQUE:
		visit_deque(visit);
		return header; /* Its spare blocks are among the fields. */
	case FAMILY_DICT:
		visit_dict(visit);
		if (object->type->is_ordered_dict)
			visit_order(visit);
		break;
	case FAMILY_SET:
		visit_set(visit);
		break;
	case FAMILY_WEAK:
		visit_table(visit, object->address + objects->weak_callback, 1, ITEMS);
		break;
	case FAMILY_GENERATOR:
	case FAMILY_FRAME:
		visit_fields(visit, header, references_own_bytes(reader, object), TAGGED_FIELDS);
		return object->type->size;
	case FAMILY_OTHER:
		if (!object->type->item_size)
			return header;
		visit_fields(visit, header, size_with_items(reader, object), FIELDS);
		return object->type->size;
	default:
		return header;
	}
	return object->type->family_size;
}

bool references_visit(const struct object_reader *reader, const struct object *object,
		      struct reference_visitor *visitor)
{
	struct visit visit = { reader, object, visitor, .is_whole = true };
	visit_fields(&visit, visit_family(&visit), object->type->size, FIELDS);
	visit_attributes(&visit);
	return visit.is_whole;
}
