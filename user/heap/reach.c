#include "heap/reach.h"

#include "cpython/roots.h"

struct search {
	const struct graph *graph;
	struct reach reach;
	uint32_t followed; /* how many of reach.order */
};

static void meet(struct search *search, uint32_t node, uint32_t via, enum tier tier)
{
	struct reach *reach = &search->reach;
	if (node == NO_NODE || reach->tiers[node])
		return;
	reach->tiers[node] = (uint8_t)tier;
	reach->via[node] = via;
	reach->order[reach->count++] = node;
}

static void follow(struct search *search, enum tier tier)
{
	const struct graph *graph = search->graph;
	while (search->followed < search->reach.count) {
		uint32_t node = search->reach.order[search->followed++];
		for (uint32_t at = graph->nodes[node].first_edge;
		     at < graph->nodes[node + 1].first_edge; at++)
			meet(search, graph->edges[at], node, tier);
	}
}

static void start_from_roots(struct search *search, const GArray *roots, enum tier tier)
{
	for (guint i = 0; i < roots->len; i++)
		if (g_array_index(roots, struct root, i).is_module == (tier == FROM_MODULES))
			meet(search, g_array_index(search->graph->roots, uint32_t, i), NO_NODE,
			     tier);
	follow(search, tier);
}

/* As the collector reasons: what has references that we did not find is alive. */
static void start_from_c(struct search *search)
{
	const struct graph *graph = search->graph;
	for (guint i = 0; i < graph->held_by_c->len; i++)
		meet(search, g_array_index(graph->held_by_c, uint32_t, i), NO_NODE, FROM_C);
	follow(search, FROM_C);
	for (uint32_t node = 0; node < graph->count; node++)
		if (graph->nodes[node].has_unseen_holder)
			meet(search, node, NO_NODE, FROM_C);
	follow(search, FROM_C);
	/* C may reach its blocks in ways that we cannot see, so their objects are no garbage. */
	for (uint32_t node = 0; node < graph->count; node++) {
		if (search->reach.tiers[node] || !graph->nodes[node].is_c_block)
			continue;
		for (uint32_t at = graph->nodes[node].first_edge;
		     at < graph->nodes[node + 1].first_edge; at++)
			if (!graph->nodes[graph->edges[at]].is_c_block)
				meet(search, graph->edges[at], NO_NODE, FROM_C);
	}
	follow(search, FROM_C);
}

struct reach reach_find(const struct graph *graph, const GArray *roots)
{
	struct search search = { .graph = graph,
				 .reach = { .order = g_new(uint32_t, graph->count),
					    .via = g_new(uint32_t, graph->count),
					    .tiers = g_new0(uint8_t, graph->count) } };
	start_from_roots(&search, roots, FROM_MODULES);
	start_from_roots(&search, roots, FROM_THREADS);
	start_from_c(&search);
	for (uint32_t node = 0; node < graph->count; node++)
		if (!search.reach.tiers[node] && !graph->nodes[node].is_c_block)
			search.reach.garbage_bytes += graph->nodes[node].bytes;
	return search.reach;
}

void reach_clear(struct reach *reach)
{
	g_free(reach->order);
	g_free(reach->via);
	g_free(reach->tiers);
}
