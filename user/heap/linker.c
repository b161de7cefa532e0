#include "heap/linker.h"

#include <math.h>

#include "cpython/roots.h"

#define MAX_EDGES (1U << 29)
#define MISSING_BITS 23
/* Of what is immortal, or has more references than that field holds. */
#define ALWAYS_MISSING ((1 << (MISSING_BITS - 1)) - 1)
/* If so many refer to an object, no one of them is its holder. */
#define COMMON_COUNT 1000
#define SEVERAL 2
#define VERY_MANY 3
#define WHOLE_SHARE UINT16_MAX
/* Each round takes one level off the bottom of the trees. */
#define FOLDING_ROUNDS 4

/* An edge is a block's number, with the offset and the certainty above it. */
#define EDGE_BLOCK(edge) ((edge) & ((1U << BLOCK_NUMBER_BITS) - 1))
#define EDGE_OFFSET(edge) ((edge) >> BLOCK_NUMBER_BITS & 3)
#define EDGE_IS_CERTAIN (1U << (BLOCK_NUMBER_BITS + 2))
#define DROPPED UINT32_MAX

enum use {
	UNCLAIMED, /* in the end, a block of C's */
	OBJECT,
	OUT, /* a buffer, or folded into its only holder, or held by C */
};

/* There is one for each block, so it is kept to 8 bytes. */
struct state {
	union {
		uint32_t node;
		struct {
			uint16_t bytes, share;
		} leaf;
	};
	int32_t missing : MISSING_BITS; /* references that it counts, less those found */
	uint32_t use : 2;
	uint32_t offset : 2;
	uint32_t has_node : 1;
	uint32_t is_bare : 1;      /* it has no edges, or none left */
	uint32_t referrers : 2;    /* 0, 1, SEVERAL or VERY_MANY */
	uint32_t is_explained : 1; /* by better evidence than is now being weighed */
};

struct linker {
	const struct blocks *blocks;
	struct budget *budget;
	struct state *states;
	GArray *nodes; /* struct node */
	uint32_t *edges;
	uint32_t edge_count, edge_room, max_edges;
	uint32_t first_open_edge; /* those from here on have no node yet */
	uint32_t first_c_node;
	uint64_t changed;
	GArray *from_c; /* the blocks that C's own memory refers to */
};

struct linker *linker_create(const struct blocks *blocks, uint64_t max_references,
			     struct budget *budget)
{
	struct linker *linker = g_new0(struct linker, 1);
	linker->blocks = blocks;
	linker->budget = budget;
	linker->states = g_new0(struct state, blocks_count(blocks));
	linker->nodes = g_array_new(FALSE, FALSE, sizeof(struct node));
	linker->max_edges = (uint32_t)MIN(max_references, MAX_EDGES);
	linker->from_c = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	for (uint32_t block = 0; block < blocks_count(blocks); block++)
		if (blocks_kind(blocks, block) != BLOCK_USED)
			linker->states[block].use = OUT;
	return linker;
}

void linker_destroy(struct linker *linker)
{
	g_free(linker->states);
	g_clear_pointer(&linker->nodes, g_array_unref);
	g_free(linker->edges);
	g_array_unref(linker->from_c);
	g_free(linker);
}

bool linker_is_unclaimed(const struct linker *linker, uint32_t block)
{
	return linker->states[block].use == UNCLAIMED;
}

void linker_claim(struct linker *linker, uint32_t block)
{
	linker->states[block].use = OUT;
}

static uint32_t edge_to(const struct linker *linker, uint64_t address)
{
	uint64_t offset = 0;
	uint32_t block =
		address && address % BLOCK_ALIGNMENT == 0
			? blocks_used_at(linker->blocks, address, MAX_OBJECT_OFFSET, &offset)
			: NO_BLOCK;
	return block == NO_BLOCK || linker->states[block].use == OUT
		       ? DROPPED
		       : block | (uint32_t)(offset / BLOCK_ALIGNMENT) << BLOCK_NUMBER_BITS;
}

static void append_edge(struct linker *linker, uint32_t edge)
{
	if (linker->edge_count == linker->max_edges) {
		budget_exhaust(linker->budget, TOO_MANY_REFERENCES);
		return;
	}
	if (linker->edge_count == linker->edge_room) {
		linker->edge_room = MAX(2 * linker->edge_room, 1024);
		linker->edges = g_renew(uint32_t, linker->edges, linker->edge_room);
	}
	linker->edges[linker->edge_count++] = edge;
}

static bool was_free(const struct linker *linker, uint64_t address)
{
	uint32_t block = blocks_around(linker->blocks, address);
	return block != NO_BLOCK && (blocks_kind(linker->blocks, block) == BLOCK_FREE_IN_PYTHON ||
				     blocks_kind(linker->blocks, block) == BLOCK_FREE_IN_C);
}

void linker_add(struct linker *linker, const uint64_t *addresses, size_t count,
		enum certainty certainty)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t edge = edge_to(linker, addresses[i]);
		if (edge != DROPPED)
			append_edge(linker, edge | (certainty == CERTAIN ? EDGE_IS_CERTAIN : 0));
		else if (certainty == CERTAIN && addresses[i])
			linker->changed += was_free(linker, addresses[i]);
	}
}

static void end_block(struct linker *linker, uint32_t block, double bytes, double share)
{
	struct state *state = &linker->states[block];
	state->is_bare = linker->edge_count == linker->first_open_edge;
	state->has_node = !state->is_bare || bytes >= share * MIN_HOLDER_BYTES;
	if (!state->has_node) {
		state->leaf.bytes = (uint16_t)lrint(bytes / share);
		state->leaf.share = (uint16_t)lrint(share * WHOLE_SHARE);
		return;
	}
	state->node = linker->nodes->len;
	struct node node = { .block = block,
			     .first_edge = linker->first_open_edge,
			     .bytes = (float)bytes,
			     .objects = state->use == OBJECT ? (float)share : 0 };
	g_array_append_val(linker->nodes, node);
	linker->first_open_edge = linker->edge_count;
}

void linker_end_object(struct linker *linker, struct linked_object object)
{
	struct state *state = &linker->states[object.block];
	state->use = object.holds_nothing && object.count >= COMMON_COUNT &&
				     object.bytes < MIN_HOLDER_BYTES
			     ? OUT
			     : OBJECT;
	state->offset = (uint32_t)(object.offset / BLOCK_ALIGNMENT);
	state->referrers =
		object.count >= COMMON_COUNT && object.count != UNCOUNTED ? VERY_MANY : 0;
	state->missing = (int32_t)MIN(object.count, ALWAYS_MISSING);
	end_block(linker, object.block, object.bytes, object.share);
}

static struct node *node_at(const struct linker *linker, uint32_t index)
{
	return &g_array_index(linker->nodes, struct node, index);
}

static uint32_t end_of_edges(const struct linker *linker, uint32_t index)
{
	return index + 1 < linker->nodes->len ? node_at(linker, index + 1)->first_edge
					      : linker->first_open_edge;
}

/* Counts the edge against its target, unless it is no reference. */
static bool accept(struct linker *linker, uint32_t edge)
{
	struct state *target = &linker->states[EDGE_BLOCK(edge)];
	if (target->use == OBJECT ? target->offset != EDGE_OFFSET(edge) || target->is_explained
				  : target->use == OUT || edge & EDGE_IS_CERTAIN)
		return false;
	if (target->missing > 0 && target->missing < ALWAYS_MISSING)
		target->missing--;
	target->referrers += target->referrers < SEVERAL;
	return true;
}

static void weigh(struct linker *linker, uint32_t certainty)
{
	for (uint32_t i = 0; i < linker->edge_count; i++) {
		uint32_t *edge = &linker->edges[i];
		if (*edge == DROPPED || (*edge & EDGE_IS_CERTAIN) != certainty ||
		    accept(linker, *edge))
			continue;
		linker->changed += certainty && linker->states[EDGE_BLOCK(*edge)].use == UNCLAIMED;
		*edge = DROPPED;
	}
	for (uint32_t block = 0; block < blocks_count(linker->blocks); block++)
		linker->states[block].is_explained = !linker->states[block].missing;
}

uint64_t linker_end_objects(struct linker *linker)
{
	weigh(linker, EDGE_IS_CERTAIN);
	weigh(linker, 0);
	linker->first_c_node = linker->nodes->len;
	return linker->changed;
}

void linker_add_from_c(struct linker *linker, const uint64_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t edge = edge_to(linker, words[i]);
		if (edge != DROPPED && accept(linker, edge))
			append_edge(linker, edge);
	}
}

void linker_end_c_block(struct linker *linker, uint32_t block, double bytes)
{
	end_block(linker, block, bytes, 1);
}

void linker_end_c_root(struct linker *linker)
{
	for (uint32_t i = linker->first_open_edge; i < linker->edge_count; i++) {
		uint32_t block = EDGE_BLOCK(linker->edges[i]);
		g_array_append_val(linker->from_c, block);
	}
	linker->edge_count = linker->first_open_edge;
}

/*
 * A block of C's has no count. If C's own memory leads to it, then no object is its holder, and
 * what it refers to is held by C too.
 */
static void take_out_what_c_holds(struct linker *linker)
{
	for (guint i = 0; i < linker->from_c->len; i++) {
		struct state *state = &linker->states[g_array_index(linker->from_c, uint32_t, i)];
		state->referrers = MAX(state->referrers, SEVERAL);
		if (state->use != UNCLAIMED)
			continue;
		state->use = OUT;
		if (!state->has_node)
			continue;
		for (uint32_t at = node_at(linker, state->node)->first_edge;
		     at < end_of_edges(linker, state->node); at++) {
			uint32_t block = EDGE_BLOCK(linker->edges[at]);
			g_array_append_val(linker->from_c, block);
		}
	}
}

static struct node leaf_node(const struct linker *linker, uint32_t block)
{
	const struct state *state = &linker->states[block];
	float share = (float)state->leaf.share / WHOLE_SHARE;
	return (struct node){ .block = block,
			      .bytes = share * (float)state->leaf.bytes,
			      .objects = state->use == OBJECT ? share : 0 };
}

/*
 * Whether a block can do without a node of its own: it refers to nothing, or only to one object
 * that very many refer to. Sets *edge to that reference, which passes to its holder, or to DROPPED.
 */
static bool is_simple(const struct linker *linker, const struct state *state, uint32_t *edge)
{
	*edge = DROPPED;
	if (state->is_bare)
		return true;
	for (uint32_t at = node_at(linker, state->node)->first_edge,
		      end = end_of_edges(linker, state->node);
	     at < end; at++) {
		uint32_t next = linker->edges[at];
		if (next == DROPPED || linker->states[EDGE_BLOCK(next)].use == OUT)
			continue;
		if (linker->states[EDGE_BLOCK(next)].referrers != VERY_MANY ||
		    (*edge != DROPPED && EDGE_BLOCK(*edge) != EDGE_BLOCK(next)))
			return false;
		*edge = next;
	}
	return true;
}

/* Adds to a node what only it refers to, where that is small and simple. */
static bool fold_into(struct linker *linker, uint32_t index)
{
	struct node *node = node_at(linker, index);
	if (linker->states[node->block].is_bare || linker->states[node->block].use == OUT)
		return false;
	double bytes = node->bytes;
	double objects = node->objects;
	uint32_t last_kept = NO_BLOCK;
	bool has_folded = false;
	for (uint32_t at = node->first_edge, end = end_of_edges(linker, index); at < end; at++) {
		uint32_t *edge = &linker->edges[at];
		if (*edge == DROPPED)
			continue;
		uint32_t block = EDGE_BLOCK(*edge);
		struct state *target = &linker->states[block];
		struct node part = target->has_node ? *node_at(linker, target->node)
						    : leaf_node(linker, block);
		uint32_t passed = DROPPED;
		/* A block of C's may turn out to be nobody's, and then must have no objects in it.
		 */
		if (target->use != OUT && target->referrers == 1 && !target->missing &&
		    block != node->block && part.bytes < MIN_HOLDER_BYTES &&
		    (index < linker->first_c_node || target->use == UNCLAIMED) &&
		    is_simple(linker, target, &passed)) {
			bytes += part.bytes;
			objects += part.objects;
			target->use = OUT;
			has_folded = true;
			*edge = passed;
		}
		if (*edge != DROPPED && (linker->states[EDGE_BLOCK(*edge)].use == OUT ||
					 EDGE_BLOCK(*edge) == last_kept))
			*edge = DROPPED;
		last_kept = *edge == DROPPED ? last_kept : EDGE_BLOCK(*edge);
	}
	node->bytes = (float)bytes;
	node->objects = (float)objects;
	linker->states[node->block].is_bare = last_kept == NO_BLOCK;
	return has_folded;
}

static void fold(struct linker *linker)
{
	bool has_folded = true;
	for (int round = 0; round < FOLDING_ROUNDS && has_folded; round++) {
		has_folded = false;
		for (uint32_t i = 0; i < linker->nodes->len && budget_holds(linker->budget); i++)
			has_folded |= fold_into(linker, i);
	}
}

static struct node finished(struct linker *linker, struct node node, uint32_t index, uint32_t edge)
{
	struct state *state = &linker->states[node.block];
	state->node = index;
	node.offset = state->offset;
	node.is_c_block = state->use == UNCLAIMED;
	node.has_unseen_holder = state->missing > 0;
	node.first_edge = edge;
	return node;
}

/* Closes the gaps among nodes and edges, and gives a node to each block that is still in. */
static void compact(struct linker *linker)
{
	uint32_t nodes = 0;
	uint32_t edges = 0;
	for (uint32_t i = 0; i < linker->nodes->len; i++) {
		struct node node = *node_at(linker, i);
		uint32_t end = end_of_edges(linker, i);
		if (linker->states[node.block].use == OUT)
			continue;
		*node_at(linker, nodes) = finished(linker, node, nodes, edges);
		nodes++;
		for (uint32_t at = node.first_edge; at < end; at++)
			if (linker->edges[at] != DROPPED &&
			    linker->states[EDGE_BLOCK(linker->edges[at])].use != OUT)
				linker->edges[edges++] = EDGE_BLOCK(linker->edges[at]);
	}
	g_array_set_size(linker->nodes, nodes);
	for (uint32_t block = 0; block < blocks_count(linker->blocks); block++) {
		struct state *state = &linker->states[block];
		if (state->use == UNCLAIMED && !state->has_node && !state->referrers)
			state->use = OUT;
		if (state->use == OUT || state->has_node)
			continue;
		struct node node =
			finished(linker, leaf_node(linker, block), linker->nodes->len, edges);
		g_array_append_val(linker->nodes, node);
	}
	for (uint32_t i = 0; i < edges; i++)
		linker->edges[i] = linker->states[linker->edges[i]].node;
	linker->edges = g_renew(uint32_t, linker->edges, edges);
	struct node end = { .first_edge = edges };
	g_array_append_val(linker->nodes, end);
}

/* Changes an array of blocks to one of nodes. */
static GArray *find_nodes(const struct linker *linker, GArray *blocks)
{
	for (guint i = 0; i < blocks->len; i++) {
		uint32_t *at = &g_array_index(blocks, uint32_t, i);
		*at = *at == NO_BLOCK || linker->states[*at].use == OUT ? NO_NODE
									: linker->states[*at].node;
	}
	return blocks;
}

static GArray *find_root_blocks(struct linker *linker, const GArray *roots)
{
	GArray *blocks = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	for (guint i = 0; i < roots->len; i++) {
		uint32_t edge = edge_to(linker, g_array_index(roots, struct root, i).object);
		struct state *state = edge == DROPPED ? NULL : &linker->states[EDGE_BLOCK(edge)];
		uint32_t block = NO_BLOCK;
		if (state && state->use == OBJECT && state->offset == EDGE_OFFSET(edge)) {
			block = EDGE_BLOCK(edge);
			state->referrers = MAX(state->referrers, SEVERAL);
		}
		g_array_append_val(blocks, block);
	}
	return blocks;
}

struct graph linker_make_graph(struct linker *linker, const GArray *roots)
{
	take_out_what_c_holds(linker);
	GArray *root_blocks = find_root_blocks(linker, roots);
	fold(linker);
	compact(linker);
	struct graph graph = { .count = linker->nodes->len - 1,
			       .edges = g_steal_pointer(&linker->edges),
			       .roots = find_nodes(linker, root_blocks),
			       .held_by_c = find_nodes(linker, g_array_ref(linker->from_c)) };
	graph.nodes = g_renew(struct node, g_array_free(g_steal_pointer(&linker->nodes), FALSE),
			      graph.count + 1);
	return graph;
}

void linker_clear_graph(struct graph *graph)
{
	g_free(graph->nodes);
	g_free(graph->edges);
	g_array_unref(graph->roots);
	g_array_unref(graph->held_by_c);
}
