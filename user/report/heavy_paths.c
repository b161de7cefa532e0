#include "report/heavy_paths.h"

#include "profile/packages.h"

/* The bar for a branch rises by this factor until the rows fit. */
#define BAR_STEP 1.1
/* It is higher by this share after each fork, so that phases come before their details. */
#define BAR_PER_FORK 0.5
/* A run of calls ends where less than this share of its weight goes on. */
#define RUN_SHARE 0.7
/* The trunk has only its end for a row, which must stand for all of it. */
#define TRUNK_SHARE 0.9
/* The end of a run gets a row if it keeps this many times the bar, and this share of its weight. */
#define END_BARS 2
#define END_SHARE 0.3

struct walk {
	GArray *rows;
	guint most_rows;
	double whole, bar;
};

/* Where the next row goes. */
struct position {
	const struct call_node *under;
	guint depth, forks;
};

static double bar_after(const struct walk *walk, guint forks)
{
	return walk->bar * (1 + BAR_PER_FORK * forks);
}

static bool is_heavy(const struct walk *walk, const struct call_node *node, guint forks)
{
	return node && node->weight >= bar_after(walk, forks);
}

/* How a library spends its import is not asked, unless that is most of the run. */
static bool is_closed(const struct walk *walk, const struct call_node *node)
{
	return node->is_import && !node->is_own && node->weight < walk->whole / 2;
}

/* A run is a call and those after it that have nearly all of its weight, and no heavy sibling. */
static const struct call_node *end_of_run(const struct walk *walk, const struct call_node *head,
					  guint forks)
{
	const struct call_node *end = head;
	double share = head->parent->parent ? RUN_SHARE : TRUNK_SHARE;
	while (end->heaviest_child && !is_closed(walk, end) &&
	       end->heaviest_child->weight >= share * head->weight &&
	       !is_heavy(walk, end->heaviest_child->next_sibling, forks))
		end = end->heaviest_child;
	return end;
}

static void add_row(struct walk *walk, const struct call_node *node, struct position *at)
{
	struct path_row row = { node, at->depth++, at->under->parent && node->parent != at->under };
	g_array_append_val(walk->rows, row);
	at->under = node;
}

static bool is_script(const struct call_node *node)
{
	return node->frame && strcmp(node->frame->function, "<module>") == 0 &&
	       !node->parent->parent && !node->is_import;
}

static bool are_of_one_package(const struct call_node *first, const struct call_node *second)
{
	g_autofree char *a = package_of(first->frame->file);
	g_autofree char *b = package_of(second->frame->file);
	return g_strcmp0(a, b) == 0;
}

static bool is_closure(const struct call_node *node)
{
	return !node->is_own && strstr(node->frame->function, "<locals>");
}

/*
 * Where a branch starts names it, unless that is a library that only calls its caller back, or a
 * decorator's wrapper.
 */
static const struct call_node *name_of_run(const struct call_node *head,
					   const struct call_node *end)
{
	const struct call_node *name = NULL;
	for (const struct call_node *node = head; !head->is_import && node != end->heaviest_child;
	     node = node->heaviest_child) {
		if (is_closure(node))
			continue;
		if (are_of_one_package(node, head->parent))
			return node;
		name = name ? name : node;
	}
	return name ? name : head;
}

/* Of the program's own functions in a run, those where it is entered and where it is left. */
static bool is_own_edge(const struct call_node *node, const struct call_node *end)
{
	bool is_last = node == end || !node->heaviest_child->is_own;
	bool is_first = !node->parent->is_own || is_script(node->parent);
	return node->is_own && (is_last || (is_first && !is_script(node)));
}

/* Whether much would be unexplained without it. */
static bool is_telling_end(const struct walk *walk, const struct call_node *end, struct position at)
{
	double kept = end->weight;
	for (const struct call_node *child = end->heaviest_child; is_heavy(walk, child, at.forks);
	     child = child->next_sibling)
		kept -= child->weight;
	return kept >= END_BARS * bar_after(walk, at.forks) && kept >= END_SHARE * end->weight;
}

// NOLINTNEXTLINE(misc-no-recursion): each level adds a row, and those are few
static void add_run(struct walk *walk, const struct call_node *head, struct position at)
{
	const struct call_node *end = end_of_run(walk, head, at.forks);
	/* How a thread starts says nothing. */
	const struct call_node *name = at.depth ? name_of_run(head, end) : NULL;
	for (const struct call_node *node = head; walk->rows->len <= walk->most_rows;
	     node = node->heaviest_child) {
		if (node == name || is_own_edge(node, end) ||
		    (node == end &&
		     (!at.depth || is_closed(walk, end) || is_telling_end(walk, end, at))))
			add_row(walk, node, &at);
		if (node == end)
			break;
	}
	if (!end->heaviest_child || is_closed(walk, end))
		return;
	guint forks = at.forks;
	at.forks += is_heavy(walk, end->heaviest_child->next_sibling, forks);
	for (const struct call_node *child = end->heaviest_child;
	     is_heavy(walk, child, forks) && walk->rows->len <= walk->most_rows;
	     child = child->next_sibling)
		add_run(walk, child, at);
}

GArray *heavy_paths(const struct call_node *root, struct pruning pruning)
{
	struct walk walk = { g_array_new(FALSE, FALSE, sizeof(struct path_row)), pruning.most_rows,
			     root->weight, MAX(pruning.least_weight, root->weight / 1000) };
	for (;;) {
		g_array_set_size(walk.rows, 0);
		for (const struct call_node *child = root->heaviest_child;
		     is_heavy(&walk, child, 0); child = child->next_sibling)
			add_run(&walk, child, (struct position){ .under = root });
		/* With no fork left to prune, only cutting it short helps. */
		if (walk.rows->len <= walk.most_rows || !(walk.bar < root->weight / 4) ||
		    walk.bar < G_MINDOUBLE)
			return g_array_set_size(walk.rows, MIN(walk.rows->len, walk.most_rows));
		walk.bar *= BAR_STEP;
	}
}
