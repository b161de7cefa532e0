#include "heap/shares.h"

#define MAX_STEPS_UP 16

struct gatherer {
	const struct graph *graph;
	const struct reach *reach;
	const uint32_t *dominators;
	const struct retained *retained;
	double least_bytes;
	uint32_t *through;  /* for each node, the nearest large one on the way to it, or NO_NODE */
	GHashTable *shares; /* by their two nodes */
};

/* What is large here leads to much, whether or not it keeps that alive. */
static uint32_t *find_large_ways(const struct graph *graph, const struct reach *reach,
				 double least_bytes)
{
	g_autofree float *bytes = g_new0(float, graph->count);
	for (uint32_t i = reach->count; i-- > 0;) {
		uint32_t node = reach->order[i];
		bytes[node] += graph->nodes[node].bytes;
		if (reach->via[node] != NO_NODE)
			bytes[reach->via[node]] += bytes[node];
	}
	uint32_t *through = g_new(uint32_t, graph->count);
	for (uint32_t i = 0; i < reach->count; i++) {
		uint32_t node = reach->order[i];
		uint32_t via = reach->via[node];
		through[node] = bytes[node] >= least_bytes ? node
				: via == NO_NODE           ? NO_NODE
							   : through[via];
	}
	return through;
}

/* Returns NULL for a node that is in no share. */
static void *key_of(const struct gatherer *gatherer, uint32_t node)
{
	uint32_t via = gatherer->reach->via[node];
	uint32_t dominator = gatherer->dominators[node];
	if (via == dominator || gatherer->retained[node].bytes >= gatherer->least_bytes ||
	    (dominator != NO_NODE && gatherer->retained[dominator].bytes < gatherer->least_bytes))
		return NULL;
	uint32_t through = gatherer->through[via];
	return through == NO_NODE || through == dominator
		       ? NULL
		       : GSIZE_TO_POINTER((uint64_t)dominator << 32 | through);
}

static void add_member(struct gatherer *gatherer, uint32_t node)
{
	void *key = key_of(gatherer, node);
	if (!key)
		return;
	struct share *share = g_hash_table_lookup(gatherer->shares, key);
	if (!share) {
		share = g_new(struct share, 1);
		*share = (struct share){ .dominator = gatherer->dominators[node],
					 .through = gatherer->through[gatherer->reach->via[node]],
					 .also_through = NO_NODE,
					 .example = node };
		g_hash_table_insert(gatherer->shares, key, share);
	}
	const struct retained *retained = &gatherer->retained[node];
	share->sum.bytes += retained->bytes;
	share->sum.objects += retained->objects;
	/* In the end it is a member drawn by its bytes, and so most likely a typical one. */
	if ((double)(node * UINT32_C(2654435761)) / UINT32_MAX * share->sum.bytes < retained->bytes)
		share->example = node;
}

/* A name for a node that refers to a share's example, unless it is on the way that we have. */
static uint32_t other_way(const struct gatherer *gatherer, const struct share *share, uint32_t node)
{
	uint32_t large = gatherer->through[node];
	if (large == share->through)
		return NO_NODE;
	if (large != share->dominator)
		return large;
	/* A list may be small, though what it refers to is not. */
	for (int steps = 0; steps < MAX_STEPS_UP && node != large && node != share->example;
	     steps++) {
		if (gatherer->reach->via[node] == large)
			return node;
		node = gatherer->reach->via[node];
	}
	return NO_NODE;
}

static void find_other_ways(struct gatherer *gatherer, GArray *shares)
{
	const struct graph *graph = gatherer->graph;
	const struct reach *reach = gatherer->reach;
	g_autoptr(GHashTable) by_example = g_hash_table_new(NULL, NULL);
	g_autofree bool *is_example = g_new0(bool, graph->count);
	for (guint i = 0; i < shares->len; i++) {
		struct share *share = &g_array_index(shares, struct share, i);
		g_hash_table_insert(by_example, GUINT_TO_POINTER(share->example), share);
		is_example[share->example] = true;
	}
	for (uint32_t i = 0; i < reach->count; i++) {
		uint32_t node = reach->order[i];
		for (uint32_t at = graph->nodes[node].first_edge;
		     at < graph->nodes[node + 1].first_edge; at++) {
			uint32_t target = graph->edges[at];
			if (!is_example[target] || !reach_counts(reach, node, target))
				continue;
			struct share *share =
				g_hash_table_lookup(by_example, GUINT_TO_POINTER(target));
			if (share->also_through == NO_NODE)
				share->also_through = other_way(gatherer, share, node);
		}
	}
}

GArray *shares_find(const struct graph *graph, const struct reach *reach,
		    const uint32_t *dominators, const struct retained *retained, double least_bytes)
{
	g_autofree uint32_t *through = find_large_ways(graph, reach, least_bytes);
	g_autoptr(GHashTable) all = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	struct gatherer gatherer = {
		graph, reach, dominators, retained, least_bytes, through, all
	};
	for (uint32_t i = 0; i < reach->count; i++)
		add_member(&gatherer, reach->order[i]);
	GArray *shares = g_array_new(FALSE, FALSE, sizeof(struct share));
	FOR_EACH_VALUE (struct share, share, all)
		if (share->sum.bytes >= least_bytes)
			g_array_append_val(shares, *share);
	find_other_ways(&gatherer, shares);
	return shares;
}
