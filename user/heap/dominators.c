/*
 * The SEMI-NCA algorithm of Georgiadis, Tarjan and Werneck, without recursion, since a chain may be
 * millions long. Nodes go by their numbers in a depth-first search. Number 0 is above all roots.
 */
#include "heap/dominators.h"

#define WORDS_PER_NODE 6

struct solver {
	const struct graph *graph;
	const struct reach *reach;
	uint32_t count;
	uint32_t *numbers; /* by node; 0 if it has none yet */
	uint32_t *parents; /* in the end, dominators */
	uint32_t *first_source, *sources;
	uint32_t *semi, *labels, *ancestors;
	GArray *path;
};

static void search_from(struct solver *solver, uint32_t root, uint32_t *nodes, uint32_t *next_edge)
{
	const struct graph *graph = solver->graph;
	uint32_t number = 0;
	uint32_t found = root;
	do {
		if (found != NO_NODE) {
			solver->parents[solver->count] = number;
			number = solver->numbers[found] = solver->count++;
			nodes[number] = found;
			next_edge[number] = graph->nodes[found].first_edge;
			found = NO_NODE;
		} else if (next_edge[number] == graph->nodes[nodes[number] + 1].first_edge) {
			number = solver->parents[number];
		} else {
			uint32_t target = graph->edges[next_edge[number]++];
			if (!solver->numbers[target] &&
			    reach_counts(solver->reach, nodes[number], target))
				found = target;
		}
	} while (number);
}

/* With no array of sources yet, it counts them. */
static void note_sources(struct solver *solver)
{
	const struct graph *graph = solver->graph;
	for (uint32_t node = 0; node < graph->count; node++) {
		uint32_t source = solver->numbers[node];
		for (uint32_t at = graph->nodes[node].first_edge;
		     source && at < graph->nodes[node + 1].first_edge; at++) {
			uint32_t target = solver->numbers[graph->edges[at]];
			/* A parent is the first guess anyway, and nothing is nearer than 0. */
			if (!reach_counts(solver->reach, node, graph->edges[at]) ||
			    solver->parents[target] == source || !solver->semi[target])
				continue;
			if (solver->sources)
				solver->sources[--solver->first_source[target]] = source;
			else
				solver->first_source[target]++;
		}
	}
}

/* The least semidominator on the way up from a number, among those after `done`. */
static uint32_t least_semi(struct solver *solver, uint32_t number, uint32_t done)
{
	uint32_t *ancestors = solver->ancestors;
	uint32_t *labels = solver->labels;
	if (number <= done)
		return number;
	g_array_set_size(solver->path, 0);
	for (uint32_t at = number; ancestors[at] > done; at = ancestors[at])
		g_array_append_val(solver->path, at);
	for (guint i = solver->path->len; i-- > 0;) {
		uint32_t at = g_array_index(solver->path, uint32_t, i);
		labels[at] = MIN(labels[at], labels[ancestors[at]]);
		ancestors[at] = ancestors[ancestors[at]];
	}
	return labels[number];
}

static void number_nodes(struct solver *solver)
{
	const struct reach *reach = solver->reach;
	/* Two arrays are not needed yet, and serve the search. */
	for (uint32_t i = 0; i < reach->count; i++)
		if (reach->via[reach->order[i]] == NO_NODE && !solver->numbers[reach->order[i]])
			search_from(solver, reach->order[i], solver->ancestors, solver->labels);
	for (uint32_t number = 1; number < solver->count; number++) {
		bool is_root = reach->via[solver->ancestors[number]] == NO_NODE;
		solver->semi[number] = is_root ? 0 : solver->parents[number];
		solver->ancestors[number] = solver->parents[number];
	}
}

static void find_semidominators(struct solver *solver, struct budget *budget)
{
	note_sources(solver);
	for (uint32_t number = 0; number < solver->count; number++)
		solver->first_source[number + 1] += solver->first_source[number];
	solver->sources = g_new(uint32_t, solver->first_source[solver->count] + 1);
	note_sources(solver);
	for (uint32_t number = solver->count - 1; number > 0 && budget_holds(budget); number--) {
		for (uint32_t at = solver->first_source[number];
		     at < solver->first_source[number + 1]; at++) {
			uint32_t semi = least_semi(solver, solver->sources[at], number);
			solver->semi[number] = MIN(solver->semi[number], semi);
		}
		solver->labels[number] = solver->semi[number];
	}
}

static void climb_to_dominators(struct solver *solver, struct budget *budget)
{
	uint32_t *parents = solver->parents;
	for (uint32_t number = 1; number < solver->count; number++) {
		if (!solver->semi[number])
			parents[number] = 0;
		while (parents[number] > solver->semi[number] && budget_holds(budget))
			parents[number] = parents[parents[number]];
	}
}

/* Reuses the array of numbers for the result. */
static uint32_t *by_node(struct solver *solver)
{
	uint32_t *nodes = solver->labels;
	nodes[0] = NO_NODE;
	for (uint32_t node = 0; node < solver->graph->count; node++)
		if (solver->numbers[node])
			nodes[solver->numbers[node]] = node;
	for (uint32_t node = 0; node < solver->graph->count; node++)
		solver->numbers[node] = nodes[solver->parents[solver->numbers[node]]];
	return g_steal_pointer(&solver->numbers);
}

uint32_t *dominators_find(const struct graph *graph, const struct reach *reach,
			  struct budget *budget)
{
	size_t size = (size_t)reach->count + 2;
	if (!budget_allows(budget, sizeof(uint32_t) * WORDS_PER_NODE * size))
		return NULL;
	struct solver solver = { .graph = graph,
				 .reach = reach,
				 .count = 1,
				 .numbers = g_new0(uint32_t, graph->count + 1),
				 .parents = g_new0(uint32_t, size),
				 .first_source = g_new0(uint32_t, size),
				 .semi = g_new0(uint32_t, size),
				 .labels = g_new0(uint32_t, size),
				 .ancestors = g_new0(uint32_t, size),
				 .path = g_array_new(FALSE, FALSE, sizeof(uint32_t)) };
	number_nodes(&solver);
	find_semidominators(&solver, budget);
	climb_to_dominators(&solver, budget);
	uint32_t *dominators = budget_holds(budget) ? by_node(&solver) : NULL;
	uint32_t *arrays[] = { solver.numbers, solver.parents, solver.first_source, solver.sources,
			       solver.semi,    solver.labels,  solver.ancestors };
	for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
		g_free(arrays[i]);
	g_array_unref(solver.path);
	return dominators;
}
