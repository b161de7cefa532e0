#include "profile/json/heap_object.h"

#include <math.h>

#include "profile/json/stream.h"

#define MAX_GROWTH 1e18
#define MILLIONTHS 1e6

static json_t *signed_json(double value)
{
	return json_real(round(value * MILLIONTHS) / MILLIONTHS + 0.0);
}

static json_t *with_size(json_t *object, const struct heap *heap, struct heap_amount amount)
{
	json_object_set_new(object, "mb", figure_json(amount.mb));
	if (heap->growth_sec > 0)
		json_object_set_new(object, "growth_mb", signed_json(amount.growth_mb));
	return object;
}

static json_t *with_amount(json_t *object, const struct heap *heap, struct heap_amount amount)
{
	json_object_set_new(object, "count", json_integer(llround(amount.count)));
	if (heap->growth_sec > 0)
		json_object_set_new(object, "growth_count",
				    json_integer(llround(amount.growth_count)));
	return with_size(object, heap, amount);
}

static json_t *rows_json(const struct heap *heap, const GArray *rows)
{
	json_t *array = json_array();
	for (guint i = 0; i < rows->len; i++) {
		const struct heap_row *row = &g_array_index(rows, struct heap_row, i);
		json_t *object = row->name
					 ? json_pack("{ss}", "name", row->name)
					 : json_pack("{sI}", "bytes", (json_int_t)row->block_bytes);
		json_array_append_new(array, with_amount(object, heap, row->amount));
	}
	return array;
}

static json_t *holder_json(const struct heap *heap, const struct heap_holder *holder)
{
	json_t *object =
		json_pack("{ss ss so ss*}", "path", holder->path, "type", holder->type, "parent",
			  holder->parent == NO_HOLDER ? json_null() : json_integer(holder->parent),
			  "also", holder->also);
	if (holder->is_shared)
		json_object_set_new(object, "shared", json_true());
	if (holder->has_position)
		json_object_set_new(object, "by_position", json_true());
	return with_amount(object, heap, holder->amount);
}

json_t *heap_json(const struct heap *heap)
{
	json_t *parts = json_object();
	for (int part = 0; part < HEAP_PARTS; part++)
		json_object_set_new(parts, heap_part_words[part].name,
				    with_size(json_object(), heap, heap->parts[part]));
	json_t *holders = json_array();
	for (int i = 0; i < (int)heap->holders->len; i++)
		json_array_append_new(holders, holder_json(heap, heap_holder_at(heap, i)));
	return json_pack("{sI so so so sI sI so so so so}", "processes",
			 (json_int_t)heap->processes, "growth_sec", figure_json(heap->growth_sec),
			 "resident", with_size(json_object(), heap, heap_resident(heap)),
			 "swapped_mb", figure_json(heap->swapped_mb), "unread",
			 (json_int_t)heap->unread, "changed", (json_int_t)heap->changed, "parts",
			 parts, "types", rows_json(heap, heap->types), "c_blocks",
			 rows_json(heap, heap->sizes), "holders", holders);
}

/* It is absent after one look. */
static double field_growth(struct reader *reader, const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);
	bool fits =
		!value || (json_is_number(value) && fabs(json_number_value(value)) <= MAX_GROWTH);
	reader_require(reader, fits, key);
	return fits ? json_number_value(value) : 0;
}

static struct heap_amount read_size(struct reader *reader, const json_t *object)
{
	return (struct heap_amount){ .mb = field_number(reader, object, "mb"),
				     .growth_mb = field_growth(reader, object, "growth_mb") };
}

static struct heap_amount read_amount(struct reader *reader, const json_t *object)
{
	struct heap_amount amount = read_size(reader, object);
	amount.count = field_number(reader, object, "count");
	amount.growth_count = field_growth(reader, object, "growth_count");
	return amount;
}

static void read_holder(struct reader *reader, const json_t *object, struct heap *heap)
{
	bool has_parent = !json_is_null(json_object_get(object, "parent"));
	uint32_t parent = has_parent ? field_index(reader, object, "parent") : 0;
	reader_require(reader, !has_parent || parent < heap->holders->len, "parent");
	heap_add_holder(heap,
			(struct heap_holder){
				.path = field_string(reader, object, "path"),
				.type = field_string(reader, object, "type"),
				.parent = has_parent && parent < heap->holders->len ? (int)parent
										    : NO_HOLDER,
				.is_shared = field_flag(object, "shared"),
				.also = field_optional_string(object, "also"),
				.has_position = field_flag(object, "by_position"),
				.amount = read_amount(reader, object),
			});
}

struct heap *read_heap(struct reader *reader, const json_t *object)
{
	struct heap *heap = heap_create();
	heap->processes = field_index(reader, object, "processes");
	heap->growth_sec = field_number(reader, object, "growth_sec");
	heap->swapped_mb = field_number(reader, object, "swapped_mb");
	heap->unread = (uint64_t)field_number(reader, object, "unread");
	heap->changed = (uint64_t)field_number(reader, object, "changed");
	const json_t *parts = field_of_type(reader, object, "parts", JSON_OBJECT);
	for (int part = 0; part < HEAP_PARTS; part++)
		heap->parts[part] =
			read_size(reader, field_of_type(reader, parts, heap_part_words[part].name,
							JSON_OBJECT));
	size_t i = 0;
	const json_t *row = NULL;
	const json_t *types = field_of_type(reader, object, "types", JSON_ARRAY);
	json_array_foreach (types, i, row)
		heap_add_type(heap, field_string(reader, row, "name"), read_amount(reader, row));
	const json_t *sizes = field_of_type(reader, object, "c_blocks", JSON_ARRAY);
	json_array_foreach (sizes, i, row)
		heap_add_size(heap, (uint64_t)field_number(reader, row, "bytes"),
			      read_amount(reader, row));
	const json_t *holders = field_of_type(reader, object, "holders", JSON_ARRAY);
	json_array_foreach (holders, i, row)
		read_holder(reader, row, heap);
	return heap;
}
