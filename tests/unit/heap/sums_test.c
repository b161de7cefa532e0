#include <criterion/criterion.h>

#include "heap/sums.h"
#include "profile/heap_leaders.h"

static int add(struct heap *heap, const char *path, int parent, double mb, uint64_t address)
{
	if (parent == NO_HOLDER)
		heap->parts[PART_OBJECTS].mb += mb;
	return heap_add_holder(
		heap, (struct heap_holder){ .path = g_strdup(path),
					    .type = g_strdup(strchr(path, '.') ? "list" : "module"),
					    .parent = parent,
					    .has_position = strchr(path, '['),
					    .address = address,
					    .amount = { .count = 1, .mb = mb } });
}

/* Takes over both, and returns the path of the holder that grew, or "". */
static char *grower(struct heap *before, struct heap *after)
{
	after->time_ns = NS_PER_SEC;
	heap_sums_compare(after, before);
	heap_finish(after);
	int index = heap_growing_holder(after);
	char *path = g_strdup(index == NO_HOLDER ? "" : heap_holder_at(after, index)->path);
	heap_destroy(before);
	heap_destroy(after);
	return path;
}

Test(heap_sums, join_holders_by_path_and_put_each_after_its_parent)
{
	struct heap *sum = heap_create();
	for (int process = 0; process < 2; process++) {
		struct heap *heap = heap_create();
		int small = add(heap, "small", NO_HOLDER, 2, 1);
		int app = add(heap, "app", NO_HOLDER, 10, 2);
		add(heap, "small.x", small, 1, 3);
		add(heap, process ? "app.own" : "app.other", app, 1 + process, 4);
		add(heap, "app.rows", app, 7, 5);
		heap_sums_add(sum, heap);
		heap_destroy(heap);
	}
	heap_finish(sum);
	g_autoptr(GString) text = g_string_new(NULL);
	for (int i = 0; i < (int)sum->holders->len; i++)
		g_string_append_printf(text, "%s %d %g, ", heap_holder_at(sum, i)->path,
				       heap_holder_at(sum, i)->parent,
				       heap_holder_at(sum, i)->amount.mb);
	cr_expect_str_eq(text->str,
			 "app -1 20, app.rows 0 14, app.own 0 2, app.other 0 1, small -1 4, "
			 "small.x 4 2, ");
	cr_expect_eq(heap_largest_holder(sum), 1);
	heap_destroy(sum);
}

Test(heap_sums, an_item_that_moved_in_its_list_is_still_itself)
{
	struct heap *before = heap_create();
	int list = add(before, "app.all", add(before, "app", NO_HOLDER, 60, 1), 60, 2);
	add(before, "app.all[0]", list, 10, 3);
	add(before, "app.all[1]", list, 50, 4);
	struct heap *after = heap_create();
	list = add(after, "app.all", add(after, "app", NO_HOLDER, 80, 1), 80, 2);
	add(after, "app.all[0]", list, 50, 4);
	add(after, "app.all[1]", list, 30, 3);
	g_autofree char *path = grower(before, after);
	cr_expect_str_eq(path, "app.all[1]");
}

Test(heap_sums, what_only_changed_hands_did_not_grow)
{
	struct heap *before = heap_create();
	add(before, "queue", NO_HOLDER, 50, 1);
	struct heap *after = heap_create();
	add(after, "done", NO_HOLDER, 50, 2);
	after->parts[PART_FREE_IN_C].mb = 20;
	g_autofree char *path = grower(before, after);
	cr_expect_str_eq(path, "");
}

Test(heap_sums, a_type_that_has_gone_has_shrunk)
{
	struct heap *before = heap_create();
	heap_add_type(before, g_strdup("Order"), (struct heap_amount){ .count = 5, .mb = 2 });
	struct heap *after = heap_create();
	heap_sums_compare(after, before);
	struct heap_amount amount = g_array_index(after->types, struct heap_row, 0).amount;
	cr_expect(amount.count == 0 && amount.growth_count == -5 && amount.growth_mb == -2);
	heap_destroy(before);
	heap_destroy(after);
}
