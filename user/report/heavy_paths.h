/* Prunes a call tree to a few rows: where its weight divides, and the program's own functions. */
#ifndef SCALENE_REPORT_HEAVY_PATHS_H
#define SCALENE_REPORT_HEAVY_PATHS_H

#include "report/call_tree.h"

struct path_row {
	const struct call_node *node;
	guint depth;
	bool is_indirect; /* calls between it and the row that it is under are left out */
};

struct pruning {
	guint most_rows;
	double least_weight;
};

/* Returns an array of struct path_row, each followed by those under it, the heaviest first. */
GArray *heavy_paths(const struct call_node *root, struct pruning pruning);

#endif
