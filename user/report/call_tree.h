/*
 * A profile's stacks as one tree of functions, over all threads. A function is on a path once,
 * where it was first entered: that folds recursion, and leaves each node all that was spent below
 * it.
 */
#ifndef SCALENE_REPORT_CALL_TREE_H
#define SCALENE_REPORT_CALL_TREE_H

#include "report/stacks/weights.h"

/* Past this, a stack ends at the last node that it finds. */
#define MAX_CALL_NODES 1000000

struct call_node {
	const struct frame *frame; /* any one of its function's; NULL for NO_FRAMES and the root */
	bool is_own;               /* in a listed file that is not installed */
	bool is_import;            /* the body of a module that is being imported */
	double weight;             /* with all that it calls */
	double inferred_sec;
	double recursive; /* the part of its weight in which it was entered again */
	struct call_node *parent, *heaviest_child, *next_sibling;
};

struct call_tree;

/* With `in_scope_only`, stacks that are outside are left out. It points into the profile. */
struct call_tree *call_tree_create(const struct profile *profile, struct weight weight,
				   bool in_scope_only);
void call_tree_destroy(struct call_tree *tree);
const struct call_node *call_tree_root(const struct call_tree *tree);

#endif
