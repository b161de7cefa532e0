/*
 * A profile's file as a read-only tree. jansson's takes four times as long to make, since it
 * allocates each of the millions of values and a hash table for each object.
 */
#ifndef SCALENE_PROFILE_JSON_TREE_H
#define SCALENE_PROFILE_JSON_TREE_H

#include <jansson.h>

#include "util/util.h"

struct node {
	const char *key; /* NULL unless it is a member of an object */
	json_type type;  /* every number is JSON_REAL */
	uint32_t count;  /* of children */
	union {
		double number;
		const char *string; /* valid UTF-8 */
		const struct node *children;
	};
};

/* The root, and what owns all of its nodes and strings. */
struct tree {
	struct node root;
	GStringChunk *strings;
	GPtrArray *blocks;
};

/*
 * Fails unless the file is whole JSON. What is there only for Scalene's readers is not kept: lines
 * and functions lack their bounds, samples and zeros, and the top-level arrays of stacks are empty.
 */
bool tree_parse(struct tree *tree, const char *path, GError **error);
/* Also after a failure. */
void tree_clear(struct tree *tree);

/* These take NULL or a node of any type, and return NULL or 0 if it is not what they need. */
const struct node *node_member(const struct node *object, const char *key);
const struct node *node_at(const struct node *container, size_t index);
uint32_t node_count(const struct node *container);
const char *node_string(const struct node *node);
bool node_is(const struct node *node, json_type type);
/* A copy for those who work with jansson. */
json_t *node_to_json(const struct node *node);

#endif
