#include <criterion/criterion.h>

#include "cpython/roots.h"
#include "heap/dominators.h"

#define MAX_NODES 40

struct made {
	struct graph graph;
	GArray *roots, *edges;
};

static struct made begin(uint32_t count)
{
	return (struct made){ { .count = count,
				.nodes = g_new0(struct node, count + 1),
				.roots = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
				.held_by_c = g_array_new(FALSE, FALSE, sizeof(uint32_t)) },
			      g_array_new(FALSE, FALSE, sizeof(struct root)),
			      g_array_new(FALSE, FALSE, sizeof(uint32_t)) };
}

/* Takes the nodes in order. */
static void set_edges(struct made *made, uint32_t node, const uint32_t *targets, guint count)
{
	g_array_append_vals(made->edges, targets, count);
	made->graph.nodes[node + 1].first_edge = made->edges->len;
	made->graph.nodes[node].bytes = 1;
	made->graph.edges = (uint32_t *)made->edges->data;
}

static void add_root(struct made *made, uint32_t node, bool is_module)
{
	struct root root = { .is_module = is_module };
	g_array_append_val(made->roots, root);
	g_array_append_val(made->graph.roots, node);
}

static void end(struct made *made, struct reach *reach)
{
	reach_clear(reach);
	g_free(made->graph.nodes);
	GArray *arrays[] = { made->graph.roots, made->graph.held_by_c, made->roots, made->edges };
	for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
		g_array_unref(arrays[i]);
}

static uint32_t *solve(const struct made *made, const struct reach *reach)
{
	struct budget budget = budget_create(20 * NS_PER_SEC, INT64_MAX, NULL);
	uint32_t *dominators = dominators_find(&made->graph, reach, &budget);
	cr_assert_not_null(dominators);
	return dominators;
}

/* A bit for each node that can be reached when one is taken away. */
static uint64_t reached_without(const struct graph *graph, uint32_t gone)
{
	g_assert(graph->edges);
	uint64_t reached = 0;
	for (guint i = 0; i < graph->roots->len; i++)
		reached |= UINT64_C(1) << g_array_index(graph->roots, uint32_t, i);
	for (uint32_t round = 0; round < graph->count; round++)
		for (uint32_t node = 0; node < graph->count; node++)
			for (uint32_t at = graph->nodes[node].first_edge;
			     node != gone && reached >> node & 1 &&
			     at < graph->nodes[node + 1].first_edge;
			     at++)
				reached |= UINT64_C(1) << graph->edges[at];
	return reached;
}

Test(dominators, are_the_nodes_without_which_one_is_lost)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (int trial = 0; trial < 400; trial++) {
		gint32 count = g_rand_int_range(random, 2, MAX_NODES);
		struct made made = begin((uint32_t)count);
		for (gint32 node = 0; node < count; node++) {
			uint32_t targets[3] = { (uint32_t)((node + 1) % count),
						(uint32_t)g_rand_int_range(random, 0, count),
						(uint32_t)g_rand_int_range(random, 0, count) };
			set_edges(&made, (uint32_t)node, targets + trial % 2,
				  (guint)g_rand_int_range(random, 1, 3));
		}
		for (int i = 0; i <= trial % 3; i++)
			add_root(&made, (uint32_t)g_rand_int_range(random, 0, count), true);
		struct reach reach = reach_find(&made.graph, made.roots);
		g_autofree uint32_t *dominators = solve(&made, &reach);
		for (uint32_t gone = 0; gone < made.graph.count; gone++) {
			uint64_t left = reached_without(&made.graph, gone);
			for (uint32_t i = 0; i < reach.count; i++) {
				uint32_t above = dominators[reach.order[i]];
				while (above != NO_NODE && above != gone)
					above = dominators[above];
				cr_assert_eq(above == gone, !(left >> reach.order[i] & 1));
			}
		}
		end(&made, &reach);
	}
}

Test(dominators, of_a_long_ring_that_is_linked_both_ways)
{
	uint32_t count = 300000;
	struct made made = begin(count);
	for (uint32_t node = 0; node < count; node++)
		set_edges(&made, node,
			  (uint32_t[]){ (node + 1) % count, (node + count - 1) % count }, 2);
	add_root(&made, 0, true);
	struct reach reach = reach_find(&made.graph, made.roots);
	g_autofree uint32_t *dominators = solve(&made, &reach);
	for (uint32_t node = 1; node < count; node++)
		if (dominators[node])
			cr_assert_fail("%u is under %u", node, dominators[node]);
	end(&made, &reach);
}

Test(dominators, a_thread_takes_nothing_from_a_module_and_a_lone_cycle_is_garbage)
{
	const uint32_t next[] = { 1, 2, 2, 2, 5, 4, 7, 6 };
	struct made made = begin(G_N_ELEMENTS(next));
	for (uint32_t node = 0; node < G_N_ELEMENTS(next); node++)
		set_edges(&made, node, &next[node], 1);
	made.graph.nodes[7].has_unseen_holder = true;
	add_root(&made, 3, false);
	add_root(&made, 0, true);
	struct reach reach = reach_find(&made.graph, made.roots);
	g_autofree uint32_t *dominators = solve(&made, &reach);
	cr_expect(dominators[2] == 1 && reach.tiers[3] == FROM_THREADS);
	cr_expect(dominators[6] == 7 && reach.tiers[6] == FROM_C);
	cr_expect(reach.garbage_bytes == 2 && !reach.tiers[4]);
	end(&made, &reach);
}

Test(dominators, are_not_sought_without_room)
{
	struct made made = begin(1);
	add_root(&made, 0, true);
	struct reach reach = reach_find(&made.graph, made.roots);
	struct budget budget = budget_create(NS_PER_SEC, -(INT64_C(1) << 30), NULL);
	cr_expect_null(dominators_find(&made.graph, &reach, &budget));
	g_autoptr(GError) error = NULL;
	budget_explain(&budget, &error);
	cr_expect_not_null(strstr(error->message, "memory left"));
	end(&made, &reach);
}
