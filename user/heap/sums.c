#include "heap/sums.h"

#include <inttypes.h>

static void add_amount(struct heap_amount *sum, struct heap_amount amount)
{
	sum->count += amount.count;
	sum->mb += amount.mb;
}

static char *key_of_row(const struct heap_row *row)
{
	return row->name ? g_strdup(row->name) : g_strdup_printf("%" PRIu64, row->block_bytes);
}

static GHashTable *create_index(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

/* Returns -1 if it has none. */
static int look_up(GHashTable *index, const char *key)
{
	return GPOINTER_TO_INT(g_hash_table_lookup(index, key)) - 1;
}

/* Takes over the key. */
static void remember(GHashTable *index, char *key, int position)
{
	g_hash_table_insert(index, key, GINT_TO_POINTER(position + 1));
}

/* Hands `combine` each of `rows` and its like in `sums`, which gets an empty one if it has none. */
static void pair_rows(GArray *sums, const GArray *rows,
		      void (*combine)(struct heap_amount *, struct heap_amount))
{
	g_autoptr(GHashTable) index = create_index();
	for (guint i = 0; i < sums->len; i++)
		remember(index, key_of_row(&g_array_index(sums, struct heap_row, i)), (int)i);
	for (guint i = 0; i < rows->len; i++) {
		const struct heap_row *row = &g_array_index(rows, struct heap_row, i);
		g_autofree char *key = key_of_row(row);
		int position = look_up(index, key);
		if (position < 0) {
			position = (int)sums->len;
			struct heap_row empty = { .name = g_strdup(row->name),
						  .block_bytes = row->block_bytes };
			g_array_append_val(sums, empty);
			remember(index, g_steal_pointer(&key), position);
		}
		combine(&g_array_index(sums, struct heap_row, position).amount, row->amount);
	}
}

static char *place_of(const struct heap_holder *holder, int parent)
{
	return g_strdup_printf("%d %s", parent, holder->path);
}

static void add_holders(struct heap *sum, const struct heap *heap)
{
	g_autoptr(GHashTable) index = create_index();
	for (int i = 0; i < (int)sum->holders->len; i++)
		remember(index, place_of(heap_holder_at(sum, i), heap_holder_at(sum, i)->parent),
			 i);
	g_autofree int *positions = g_new(int, heap->holders->len);
	for (int i = 0; i < (int)heap->holders->len; i++) {
		struct heap_holder holder = *heap_holder_at(heap, i);
		holder.parent = holder.parent == NO_HOLDER ? NO_HOLDER : positions[holder.parent];
		g_autofree char *place = place_of(&holder, holder.parent);
		positions[i] = look_up(index, place);
		if (positions[i] >= 0) {
			add_amount(&heap_holder_at(sum, positions[i])->amount, holder.amount);
			continue;
		}
		holder.path = g_strdup(holder.path);
		holder.type = g_strdup(holder.type);
		holder.also = g_strdup(holder.also);
		positions[i] = heap_add_holder(sum, holder);
		remember(index, g_steal_pointer(&place), positions[i]);
	}
}

void heap_sums_add(struct heap *sum, const struct heap *heap)
{
	for (int part = 0; part < HEAP_PARTS; part++)
		add_amount(&sum->parts[part], heap->parts[part]);
	pair_rows(sum->types, heap->types, add_amount);
	pair_rows(sum->sizes, heap->sizes, add_amount);
	add_holders(sum, heap);
	sum->swapped_mb += heap->swapped_mb;
	sum->unread += heap->unread;
	sum->changed += heap->changed;
}

static void take_earlier(struct heap_amount *amount, struct heap_amount before)
{
	amount->growth_count -= before.count;
	amount->growth_mb -= before.mb;
}

static void start_growth(struct heap_amount *amount)
{
	amount->growth_count = amount->count;
	amount->growth_mb = amount->mb;
}

static void compare_rows(GArray *rows, const GArray *before)
{
	for (guint i = 0; i < rows->len; i++)
		start_growth(&g_array_index(rows, struct heap_row, i).amount);
	pair_rows(rows, before, take_earlier);
}

static char *identity_of(const struct heap_holder *holder)
{
	return g_strdup_printf("%" PRIx64 " %d", holder->address, holder->is_shared);
}

/* A name may have been bound anew, and an object may have moved in a list or got a shorter path. */
static void compare_holders(struct heap *heap, const struct heap *before)
{
	g_autoptr(GHashTable) by_place = create_index();
	g_autoptr(GHashTable) by_path = create_index();
	g_autoptr(GHashTable) by_identity = create_index();
	for (int i = (int)before->holders->len; i-- > 0;) {
		const struct heap_holder *holder = heap_holder_at(before, i);
		remember(by_place, place_of(holder, holder->parent), i);
		remember(by_path, g_strdup(holder->path), i);
		remember(by_identity, identity_of(holder), i);
	}
	g_autofree int *earlier = g_new(int, heap->holders->len);
	for (int i = 0; i < (int)heap->holders->len; i++) {
		struct heap_holder *holder = heap_holder_at(heap, i);
		g_autofree char *identity = identity_of(holder);
		g_autofree char *place = place_of(
			holder, holder->parent == NO_HOLDER ? NO_HOLDER : earlier[holder->parent]);
		int match = holder->has_position ? -1 : look_up(by_place, place);
		match = match < 0 && !holder->has_position ? look_up(by_path, holder->path) : match;
		earlier[i] = match < 0 ? look_up(by_identity, identity) : match;
		start_growth(&holder->amount);
		if (earlier[i] >= 0)
			take_earlier(&holder->amount, heap_holder_at(before, earlier[i])->amount);
	}
}

void heap_sums_compare(struct heap *heap, const struct heap *before)
{
	heap->growth_sec = (double)(heap->time_ns - before->time_ns) / NS_PER_SEC;
	for (int part = 0; part < HEAP_PARTS; part++) {
		start_growth(&heap->parts[part]);
		take_earlier(&heap->parts[part], before->parts[part]);
	}
	compare_rows(heap->types, before->types);
	compare_rows(heap->sizes, before->sizes);
	compare_holders(heap, before);
}
