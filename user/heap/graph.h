/* Which blocks refer to which. A node is an object with its buffers, or a block of C's. */
#ifndef SCALENE_HEAP_GRAPH_H
#define SCALENE_HEAP_GRAPH_H

#include "heap/blocks.h"

#define NO_NODE UINT32_MAX

struct node {
	uint32_t block : BLOCK_NUMBER_BITS;
	uint32_t offset : 2; /* of the object in its block, in steps of BLOCK_ALIGNMENT */
	uint32_t is_c_block : 1;
	uint32_t has_unseen_holder : 1; /* it counts more references than were found */
	uint32_t first_edge;            /* its edges end where the next node's start */
	/* With the small things that only it refers to, which have no nodes of their own. */
	float bytes, objects;
};

struct graph {
	uint32_t count;
	struct node *nodes; /* and one more, for the end of the last one's edges */
	uint32_t *edges;    /* the nodes that they lead to */
	GArray *roots;      /* for each struct root its node, or NO_NODE */
	GArray *held_by_c;  /* the nodes that C's own memory refers to */
};

#endif
