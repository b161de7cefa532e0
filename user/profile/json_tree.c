#include "profile/json_tree.h"

#include <math.h>

void tree_clear(struct tree *tree)
{
	g_clear_pointer(&tree->strings, g_string_chunk_free);
	g_clear_pointer(&tree->blocks, g_ptr_array_unref);
}

bool node_is(const struct node *node, json_type type)
{
	return node && node->type == type;
}

uint32_t node_count(const struct node *container)
{
	return container ? container->count : 0;
}

const struct node *node_at(const struct node *container, size_t index)
{
	return index < node_count(container) ? &container->children[index] : NULL;
}

const struct node *node_member(const struct node *object, const char *key)
{
	for (uint32_t i = 0; node_is(object, JSON_OBJECT) && i < object->count; i++)
		if (object->children[i].key[0] == key[0] &&
		    strcmp(object->children[i].key, key) == 0)
			return &object->children[i];
	return NULL;
}

const char *node_string(const struct node *node)
{
	return node_is(node, JSON_STRING) ? node->string : NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser limits the depth. */
json_t *node_to_json(const struct node *node)
{
	if (!node)
		return NULL;
	if (node->type == JSON_REAL)
		return node->number == floor(node->number) && fabs(node->number) < 1e15
			       ? json_integer((json_int_t)node->number)
			       : json_real(node->number);
	if (node->type == JSON_STRING)
		return json_string(node->string);
	if (node->type != JSON_OBJECT && node->type != JSON_ARRAY)
		return node->type == JSON_NULL ? json_null()
					       : json_boolean(node->type == JSON_TRUE);
	json_t *container = node->type == JSON_OBJECT ? json_object() : json_array();
	for (const struct node *child = node->children; child < node->children + node->count;
	     child++)
		if (child->key)
			json_object_set_new(container, child->key, node_to_json(child));
		else
			json_array_append_new(container, node_to_json(child));
	return container;
}
