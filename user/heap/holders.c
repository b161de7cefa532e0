#include "heap/holders.h"

#include "heap/dominators.h"
#include "heap/linker.h"
#include "heap/shares.h"

#define MAX_HOLDERS 1000
#define LEAST_SHARE_OF_OBJECTS 0.0002
/* Every link of a long chain keeps much alive, and they would crowd out the rest. */
#define MAX_DEPTH 24
/* For a node's sums, and for finding shares. */
#define BYTES_PER_NODE 32
#define LEFT_OUT (-2)

/* A node, or a share. */
struct candidate {
	uint32_t node, dominator;
	uint32_t rank; /* a holder's is below those of what it holds */
	struct retained sum;
	const struct share *share;
	uint32_t also; /* something that refers to it off its path, or NO_NODE */
};

struct lister {
	const struct path_sources *sources;
	struct heap *heap;
	GHashTable *paths;
	GHashTable *rows; /* node -> its index among the heap's holders, or that of its holder */
	int unseen_row;
};

static struct retained *add_up(const struct graph *graph, const struct reach *reach,
			       const uint32_t *dominators)
{
	struct retained *retained = g_new0(struct retained, graph->count);
	for (uint32_t i = reach->count; i-- > 0;) {
		uint32_t node = reach->order[i];
		retained[node].bytes += graph->nodes[node].bytes;
		retained[node].objects += graph->nodes[node].objects;
		if (dominators[node] != NO_NODE) {
			retained[dominators[node]].bytes += retained[node].bytes;
			retained[dominators[node]].objects += retained[node].objects;
		}
	}
	return retained;
}

static int largest_first(const void *left, const void *right)
{
	const struct candidate *first = left;
	const struct candidate *second = right;
	return first->sum.bytes != second->sum.bytes ? COMPARE(second->sum.bytes, first->sum.bytes)
						     : COMPARE(first->rank, second->rank);
}

static GArray *choose(const struct reach *reach, const uint32_t *dominators,
		      const struct retained *retained, const GArray *shares, double least_bytes)
{
	GArray *chosen = g_array_new(FALSE, FALSE, sizeof(struct candidate));
	g_autoptr(GHashTable) depths = g_hash_table_new(NULL, NULL);
	g_hash_table_insert(depths, GUINT_TO_POINTER(NO_NODE), GUINT_TO_POINTER(1));
	for (uint32_t i = 0; i < reach->count; i++) {
		uint32_t node = reach->order[i];
		if (retained[node].bytes < least_bytes)
			continue;
		unsigned depth = GPOINTER_TO_UINT(
			g_hash_table_lookup(depths, GUINT_TO_POINTER(dominators[node])));
		if (!depth || depth > MAX_DEPTH)
			continue;
		g_hash_table_insert(depths, GUINT_TO_POINTER(node), GUINT_TO_POINTER(depth + 1));
		struct candidate candidate = { node, dominators[node], i, retained[node],
					       NULL, NO_NODE };
		g_array_append_val(chosen, candidate);
	}
	for (guint i = 0; i < shares->len; i++) {
		const struct share *share = &g_array_index(shares, struct share, i);
		struct candidate candidate = { share->through, share->dominator,
					       UINT32_MAX,     share->sum,
					       share,          share->also_through };
		g_array_append_val(chosen, candidate);
	}
	g_array_sort(chosen, largest_first);
	return g_array_set_size(chosen, MIN(chosen->len, MAX_HOLDERS));
}

static bool is_reached_through(const struct reach *reach, uint32_t node, uint32_t other)
{
	for (int steps = 0; node != NO_NODE && steps < MAX_DEPTH; steps++, node = reach->via[node])
		if (node == other)
			return true;
	return node != NO_NODE;
}

/* To drop a holder frees nothing while another reference lasts, so the reader needs that too. */
static void find_other_referrers(const struct graph *graph, const struct reach *reach,
				 GArray *chosen)
{
	g_autoptr(GHashTable) by_node = g_hash_table_new(NULL, NULL);
	g_autofree bool *is_wanted = g_new0(bool, graph->count);
	for (guint i = 0; i < chosen->len; i++) {
		struct candidate *candidate = &g_array_index(chosen, struct candidate, i);
		if (candidate->share || reach->via[candidate->node] == candidate->dominator)
			continue;
		is_wanted[candidate->node] = true;
		g_hash_table_insert(by_node, GUINT_TO_POINTER(candidate->node), candidate);
	}
	for (uint32_t i = 0; i < reach->count; i++) {
		uint32_t node = reach->order[i];
		for (uint32_t at = graph->nodes[node].first_edge;
		     at < graph->nodes[node + 1].first_edge; at++) {
			uint32_t target = graph->edges[at];
			if (!is_wanted[target] || reach->via[target] == node ||
			    !reach_counts(reach, node, target) ||
			    is_reached_through(reach, node, target))
				continue;
			struct candidate *candidate =
				g_hash_table_lookup(by_node, GUINT_TO_POINTER(target));
			candidate->also = node;
			is_wanted[target] = false;
		}
	}
}

static GHashTable *name_all(const struct path_sources *sources, const GArray *chosen)
{
	g_autoptr(GArray) nodes = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	for (guint i = 0; i < chosen->len; i++) {
		const struct candidate *candidate = &g_array_index(chosen, struct candidate, i);
		g_array_append_val(nodes, candidate->node);
		g_array_append_val(nodes, candidate->also);
	}
	return paths_find(sources, nodes);
}

static const struct path *path_of(const struct lister *lister, uint32_t node)
{
	return g_hash_table_lookup(lister->paths, GUINT_TO_POINTER(node));
}

static struct heap_amount amount_of(struct retained sum)
{
	return (struct heap_amount){ .count = sum.objects, .mb = sum.bytes / BYTES_PER_MB };
}

static int row_above(const struct lister *lister, const struct candidate *candidate)
{
	if (candidate->dominator == NO_NODE)
		return lister->sources->reach->tiers[candidate->node] == FROM_C ? lister->unseen_row
										: NO_HOLDER;
	void *row = NULL;
	return g_hash_table_lookup_extended(lister->rows, GUINT_TO_POINTER(candidate->dominator),
					    NULL, &row)
		       ? GPOINTER_TO_INT(row)
		       : LEFT_OUT;
}

static void list_share(struct lister *lister, const struct candidate *candidate, int above)
{
	const struct path *through = path_of(lister, candidate->share->through);
	const struct path *also = path_of(lister, candidate->also);
	/* A container's own workings, such as the list and the dictionary of an lru_cache. */
	if (through->kind == STEP_INTERNAL && through->role == ROLE_PLAIN &&
	    candidate->dominator != NO_NODE &&
	    lister->sources->reach->via[through->node] == candidate->dominator)
		return;
	enum type_family family = through->family;
	bool has_items =
		through->role == ROLE_PLAIN &&
		(family == FAMILY_TUPLE || family == FAMILY_LIST || family == FAMILY_DEQUE ||
		 family == FAMILY_DICT || family == FAMILY_SET || family == FAMILY_NUMPY_ARRAY);
	heap_add_holder(lister->heap,
			(struct heap_holder){
				.path = g_strconcat(through->text, has_items ? "[*]" : ".*", NULL),
				.type = paths_type_of(lister->sources, candidate->share->example),
				.also = also ? g_strdup(also->text) : NULL,
				.parent = above,
				.is_shared = true,
				.has_position = through->has_position,
				.address = through->address,
				.amount = amount_of(candidate->sum),
			});
}

/* Returns the row that stands for it, or LEFT_OUT. */
static int list_node(struct lister *lister, const struct candidate *candidate, int above)
{
	const struct path *path = path_of(lister, candidate->node);
	uint32_t via = lister->sources->reach->via[candidate->node];
	const struct path *owner = via == candidate->dominator ? path_of(lister, via) : NULL;
	if (owner && owner->family == FAMILY_CELL && above >= 0 &&
	    heap_holder_at(lister->heap, above)->address == owner->address) {
		heap_retype_holder(lister->heap, above, path->type);
		return above;
	}
	if (owner && path->kind == STEP_INTERNAL)
		return above;
	/* Of a chain, as in "head.next.next", the first link says it all. */
	if (owner && path->kind == STEP_NAMED && above >= 0) {
		const struct heap_holder *holder = heap_holder_at(lister->heap, above);
		if (strcmp(holder->type, path->type) == 0 &&
		    g_str_has_suffix(holder->path, path->last_step))
			return LEFT_OUT;
	}
	const struct path *also = path_of(lister, candidate->also);
	bool is_bare_dict = path->role == ROLE_NAMESPACE && !path->last_step[0];
	return heap_add_holder(
		lister->heap,
		(struct heap_holder){
			.path = g_strconcat(path->text, is_bare_dict ? ".__dict__" : "", NULL),
			.type = g_strdup(path->type),
			.also = also ? g_strdup(also->text) : NULL,
			.parent = above,
			.has_position = path->has_position,
			.address = path->address,
			.amount = amount_of(candidate->sum),
		});
}

static int list_unseen(const struct reach *reach, const uint32_t *dominators,
		       const struct retained *retained, struct heap *heap)
{
	struct retained sum = { 0 };
	for (uint32_t i = 0; i < reach->count; i++) {
		uint32_t node = reach->order[i];
		if (reach->tiers[node] == FROM_C && dominators[node] == NO_NODE) {
			sum.bytes += retained[node].bytes;
			sum.objects += retained[node].objects;
		}
	}
	return heap_add_holder(heap, (struct heap_holder){ .path = g_strdup(UNSEEN_HOLDER),
							   .type = g_strdup(""),
							   .parent = NO_HOLDER,
							   .amount = amount_of(sum) });
}

void holders_list(const struct path_sources *sources, struct heap *heap)
{
	const struct graph *graph = sources->graph;
	const struct reach *reach = sources->reach;
	struct budget *budget = sources->survey->budget;
	g_autofree uint32_t *dominators = dominators_find(graph, reach, budget);
	if (!dominators || !budget_allows(budget, (uint64_t)graph->count * BYTES_PER_NODE))
		return;
	g_autofree struct retained *retained = add_up(graph, reach, dominators);
	double least_bytes = MAX(MIN_HOLDER_BYTES, LEAST_SHARE_OF_OBJECTS * BYTES_PER_MB *
							   (heap->parts[PART_OBJECTS].mb +
							    heap->parts[PART_C_BLOCKS].mb));
	g_autoptr(GArray) shares = shares_find(graph, reach, dominators, retained, least_bytes);
	g_autoptr(GArray) chosen = choose(reach, dominators, retained, shares, least_bytes);
	find_other_referrers(graph, reach, chosen);
	pages_refresh(sources->survey->pages);
	g_autoptr(GHashTable) paths = name_all(sources, chosen);
	g_autoptr(GHashTable) rows = g_hash_table_new(NULL, NULL);
	struct lister lister = { sources, heap, paths, rows,
				 list_unseen(reach, dominators, retained, heap) };
	for (guint i = 0; i < chosen->len; i++) {
		const struct candidate *candidate = &g_array_index(chosen, struct candidate, i);
		int above = row_above(&lister, candidate);
		if (above != LEFT_OUT && candidate->share)
			list_share(&lister, candidate, above);
		else if (above != LEFT_OUT)
			g_hash_table_insert(rows, GUINT_TO_POINTER(candidate->node),
					    GINT_TO_POINTER(list_node(&lister, candidate, above)));
	}
}
