#include "profile/heap.h"

#include <math.h>

#define MAX_TYPE_ROWS 500
#define MAX_SIZE_ROWS 50
#define OTHER_TYPES "<other types>"

const struct heap_part_words heap_part_words[HEAP_PARTS] = {
	[PART_OBJECTS] = { "objects", "Python objects and their buffers" },
	[PART_GARBAGE] = { "garbage", "Garbage that awaits the collector" },
	[PART_C_BLOCKS] = { "c_blocks", "Blocks that C code allocated" },
	[PART_FREE_IN_PYTHON] = { "free_python", "Free, but kept by Python's allocator" },
	[PART_FREE_IN_C] = { "free_malloc", "Free, but kept by malloc" },
	[PART_OVERHEAD] = { "overhead", "Allocators' headers and rounding" },
	[PART_STATIC] = { "static", "Stacks and static data" },
	[PART_UNEXPLAINED] = { "unexplained", "Unexplained" },
};

static void row_clear(void *row)
{
	g_free(((struct heap_row *)row)->name);
}

static void holder_clear(void *data)
{
	struct heap_holder *holder = data;
	g_free(holder->path);
	g_free(holder->type);
	g_free(holder->also);
}

static GArray *owning_array(size_t element_size, GDestroyNotify clear)
{
	GArray *array = g_array_new(FALSE, TRUE, (guint)element_size);
	g_array_set_clear_func(array, clear);
	return array;
}

struct heap *heap_create(void)
{
	struct heap *heap = g_new0(struct heap, 1);
	heap->types = owning_array(sizeof(struct heap_row), row_clear);
	heap->sizes = owning_array(sizeof(struct heap_row), row_clear);
	heap->holders = owning_array(sizeof(struct heap_holder), holder_clear);
	return heap;
}

void heap_destroy(struct heap *heap)
{
	if (!heap)
		return;
	g_array_unref(heap->types);
	g_array_unref(heap->sizes);
	g_array_unref(heap->holders);
	g_free(heap);
}

static struct heap_holder copy_of_holder(const struct heap *heap, int index)
{
	struct heap_holder holder = *heap_holder_at(heap, index);
	holder.path = g_strdup(holder.path);
	holder.type = g_strdup(holder.type);
	holder.also = g_strdup(holder.also);
	return holder;
}

static GArray *copy_of_rows(const GArray *rows)
{
	GArray *copy = owning_array(sizeof(struct heap_row), row_clear);
	for (guint i = 0; i < rows->len; i++) {
		struct heap_row row = g_array_index(rows, struct heap_row, i);
		row.name = g_strdup(row.name);
		g_array_append_val(copy, row);
	}
	return copy;
}

struct heap *heap_copy(const struct heap *heap)
{
	struct heap *copy = g_memdup2(heap, sizeof(*heap));
	copy->types = copy_of_rows(heap->types);
	copy->sizes = copy_of_rows(heap->sizes);
	copy->holders = owning_array(sizeof(struct heap_holder), holder_clear);
	for (int i = 0; i < (int)heap->holders->len; i++)
		heap_add_holder(copy, copy_of_holder(heap, i));
	return copy;
}

void heap_add_type(struct heap *heap, char *name, struct heap_amount amount)
{
	struct heap_row row = { .name = name, .amount = amount };
	g_array_append_val(heap->types, row);
}

void heap_add_size(struct heap *heap, uint64_t block_bytes, struct heap_amount amount)
{
	struct heap_row row = { .block_bytes = block_bytes, .amount = amount };
	g_array_append_val(heap->sizes, row);
}

int heap_add_holder(struct heap *heap, struct heap_holder holder)
{
	g_array_append_val(heap->holders, holder);
	return (int)heap->holders->len - 1;
}

void heap_retype_holder(struct heap *heap, int index, const char *type)
{
	g_free(heap_holder_at(heap, index)->type);
	heap_holder_at(heap, index)->type = g_strdup(type);
}

void heap_set_garbage(struct heap *heap, double mb)
{
	heap->parts[PART_GARBAGE].mb = MIN(mb, heap->parts[PART_OBJECTS].mb);
	heap->parts[PART_OBJECTS].mb -= heap->parts[PART_GARBAGE].mb;
}

static void add_amount(struct heap_amount *sum, struct heap_amount amount)
{
	sum->count += amount.count;
	sum->mb += amount.mb;
	sum->growth_count += amount.growth_count;
	sum->growth_mb += amount.growth_mb;
}

struct heap_amount heap_resident(const struct heap *heap)
{
	struct heap_amount sum = { 0 };
	for (int part = 0; part < HEAP_PARTS; part++)
		add_amount(&sum, heap->parts[part]);
	return sum;
}

/* What has gone since the first look matters as much as what is there. */
static int largest_row_first(const void *left, const void *right)
{
	const struct heap_amount *first = &((const struct heap_row *)left)->amount;
	const struct heap_amount *second = &((const struct heap_row *)right)->amount;
	return COMPARE(fmax(second->mb, -second->growth_mb), fmax(first->mb, -first->growth_mb));
}

static void finish_rows(GArray *rows, guint limit, const char *name_of_rest)
{
	g_array_sort(rows, largest_row_first);
	if (rows->len <= limit)
		return;
	struct heap_row rest = { .name = g_strdup(name_of_rest) };
	for (guint i = limit; i < rows->len; i++)
		add_amount(&rest.amount, g_array_index(rows, struct heap_row, i).amount);
	g_array_set_size(rows, limit);
	g_array_append_val(rows, rest);
}

static int smallest_holder_first(const void *left, const void *right, void *heap)
{
	return COMPARE(heap_holder_at(heap, *(const int *)left)->amount.mb,
		       heap_holder_at(heap, *(const int *)right)->amount.mb);
}

static void order_holders(struct heap *heap)
{
	int count = (int)heap->holders->len;
	g_autoptr(GArray) by_size = g_array_new(FALSE, FALSE, sizeof(int));
	for (int i = 0; i < count; i++)
		g_array_append_val(by_size, i);
	g_array_sort_with_data(by_size, smallest_holder_first, heap);
	/* Lists of each one's children, largest first. The list of the roots comes before them. */
	g_autofree int *first_child = g_new(int, count + 1);
	g_autofree int *next = g_new(int, count + 1);
	g_autofree int *moved_to = g_new(int, count + 1);
	memset(first_child, 0xff, sizeof(int) * (size_t)(count + 1));
	for (int i = 0; i < count; i++) {
		int index = g_array_index(by_size, int, i);
		int *head = &first_child[heap_holder_at(heap, index)->parent + 1];
		next[index] = *head;
		*head = index;
	}
	GArray *ordered = owning_array(sizeof(struct heap_holder), holder_clear);
	for (int index = first_child[0]; index != NO_HOLDER;) {
		struct heap_holder holder = copy_of_holder(heap, index);
		holder.parent = holder.parent == NO_HOLDER ? NO_HOLDER : moved_to[holder.parent];
		moved_to[index] = (int)ordered->len;
		g_array_append_val(ordered, holder);
		int following = first_child[index + 1];
		for (; following == NO_HOLDER && index != NO_HOLDER;
		     index = heap_holder_at(heap, index)->parent)
			following = next[index];
		index = following;
	}
	g_array_unref(heap->holders);
	heap->holders = ordered;
}

void heap_finish(struct heap *heap)
{
	finish_rows(heap->types, MAX_TYPE_ROWS, OTHER_TYPES);
	finish_rows(heap->sizes, MAX_SIZE_ROWS, NULL);
	order_holders(heap);
}
