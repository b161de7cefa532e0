#include "cpython/frame_values.h"

#define MAX_GLOBALS 16384
#define MAX_BLOCKS 20 /* CO_MAXBLOCKS */
#define MAX_STACK_VALUES 256
#define MAX_HANDLER_BYTES 65536

/* In an exception table a number has six bits a byte, the highest first. */
#define NUMBER_BITS 6
#define NUMBER_GOES_ON 0x40

static uint64_t code_field(const struct object_reader *reader, uint64_t frame, unsigned offset)
{
	uint64_t code = object_word(reader, frame + reader->py->frame_code) & ~STACKREF_TAG_BITS;
	return object_word(reader, code + offset);
}

/* With both tag bits set, a slot holds a small number of the interpreter's own. */
static uint64_t slot_object(const GArray *slots, guint index)
{
	uint64_t slot = g_array_index(slots, uint64_t, index);
	return (slot & STACKREF_TAG_BITS) == STACKREF_TAG_BITS ? 0 : slot & ~STACKREF_TAG_BITS;
}

GArray *frame_variables(const struct object_reader *reader, uint64_t frame)
{
	const struct object_layout *objects = reader->objects;
	g_autoptr(GArray) names = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	for (size_t i = 0; i < G_N_ELEMENTS(objects->code_variables) && objects->code_variables[i];
	     i++) {
		g_autoptr(GArray) more = object_tuple_items(
			reader, code_field(reader, frame, objects->code_variables[i]),
			MAX_VARIABLES - names->len);
		g_array_append_vals(names, more->data, more->len);
	}
	g_autoptr(GArray) slots =
		object_words(reader, frame + reader->py->frame_locals, names->len);
	GArray *variables = g_array_new(FALSE, FALSE, sizeof(struct object_item));
	for (guint i = 0; i < slots->len; i++) {
		struct object_item item = { g_array_index(names, uint64_t, i),
					    slot_object(slots, i) };
		if (object_is(reader, item.value, "cell"))
			item.value = object_word(reader, item.value + objects->cell_value);
		if (item.value)
			g_array_append_val(variables, item);
	}
	return variables;
}

static GArray *mentioned_names(const struct object_reader *reader, uint64_t frame)
{
	return object_tuple_items(reader, code_field(reader, frame, reader->objects->code_names),
				  MAX_VARIABLES);
}

GArray *frame_globals(const struct object_reader *reader, uint64_t frame)
{
	g_autoptr(GArray) names = mentioned_names(reader, frame);
	g_autoptr(GArray) all = object_dict_items(
		reader, object_word(reader, frame + reader->objects->frame_globals), MAX_GLOBALS);
	/* Names are interned, so their addresses tell them apart. */
	g_autoptr(GHashTable) wanted = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < names->len; i++)
		g_hash_table_add(wanted, GSIZE_TO_POINTER(g_array_index(names, uint64_t, i)));
	GArray *globals = g_array_new(FALSE, FALSE, sizeof(struct object_item));
	for (guint i = 0; i < all->len; i++) {
		struct object_item item = g_array_index(all, struct object_item, i);
		if (g_hash_table_remove(wanted, GSIZE_TO_POINTER(item.key)))
			g_array_append_val(globals, item);
	}
	return globals;
}

bool frame_mentions(const struct object_reader *reader, uint64_t frame, const char *name)
{
	g_autoptr(GArray) names = mentioned_names(reader, frame);
	for (guint i = 0; i < names->len; i++)
		if (object_string_is(reader, g_array_index(names, uint64_t, i), name))
			return true;
	return false;
}

static uint64_t depth_by_blocks(const struct object_reader *reader, uint64_t frame)
{
	const struct object_layout *objects = reader->objects;
	uint32_t count = (uint32_t)object_word(reader, frame + objects->frame_block_count);
	uint32_t depth = 0;
	for (uint64_t i = 0; i < MIN(count, MAX_BLOCKS); i++) {
		uint32_t level = (uint32_t)object_word(reader, frame + objects->frame_block_levels +
								       i * objects->block_bytes);
		depth = MAX(depth, level);
	}
	return depth;
}

static uint64_t take_number(const uint8_t **cursor, const uint8_t *end)
{
	uint64_t number = 0;
	for (uint8_t byte = NUMBER_GOES_ON; byte & NUMBER_GOES_ON && *cursor < end;) {
		byte = *(*cursor)++;
		number = number << NUMBER_BITS | (byte & (NUMBER_GOES_ON - 1));
	}
	return number;
}

static uint64_t depth_by_handlers(const struct object_reader *reader, uint64_t frame,
				  uint32_t index)
{
	uint64_t table = code_field(reader, frame, reader->objects->code_handlers);
	uint64_t size = object_length(reader, table);
	if (!size || size > MAX_HANDLER_BYTES)
		return 0;
	g_autofree uint8_t *bytes = g_malloc(size);
	if (!object_read(reader, table + reader->py->bytes_data, bytes, size))
		return 0;
	for (const uint8_t *cursor = bytes, *end = bytes + size; cursor < end;) {
		uint64_t start = take_number(&cursor, end);
		uint64_t length = take_number(&cursor, end);
		take_number(&cursor, end); /* where the handler is */
		uint64_t depth_and_flag = take_number(&cursor, end);
		if (index - start < length)
			return depth_and_flag >> 1;
	}
	return 0;
}

/*
 * A running frame does not say how many values it has, and dead ones stay in their slots. Those
 * that its innermost exception handler would keep are sure to be live, and each `with` is a
 * handler.
 */
static GArray *kept_values(const struct object_reader *reader, uint64_t frame, uint32_t index)
{
	const struct object_layout *objects = reader->objects;
	uint64_t depth = objects->code_handlers ? depth_by_handlers(reader, frame, index)
						: depth_by_blocks(reader, frame);
	uint64_t variables = 0;
	if (depth && objects->code_handlers)
		variables = object_length(reader,
					  code_field(reader, frame, objects->code_variables[0]));
	uint64_t stack = objects->code_handlers
				 ? frame + reader->py->frame_locals + 8 * variables
				 : object_word(reader, frame + objects->frame_values);
	return object_words(reader, stack, MIN(depth, MAX_STACK_VALUES));
}

GArray *frame_context_managers(const struct object_reader *reader, uint64_t frame, uint32_t index)
{
	g_autoptr(GArray) values = kept_values(reader, frame, index);
	GArray *managers = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	/* A block keeps __exit__: as a bound method, or from 3.14 as a function and then its self.
	 */
	for (guint i = 0; i < values->len; i++) {
		uint64_t value = slot_object(values, i);
		g_autofree char *type = object_type_name(reader, value);
		uint64_t manager = 0;
		if (g_strcmp0(type, "method") == 0)
			manager = object_word(reader, value + reader->objects->method_self);
		else if (g_strcmp0(type, "builtin_function_or_method") == 0)
			manager = object_bound_to(reader, value, "__exit__");
		else if (i + 1 < values->len && (g_strcmp0(type, "method_descriptor") == 0 ||
						 g_strcmp0(type, "function") == 0))
			manager = slot_object(values, ++i);
		if (manager)
			g_array_append_val(managers, manager);
	}
	return managers;
}
