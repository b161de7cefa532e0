#include "heap/paths.h"

#include "cpython/roots.h"

/* A longer path keeps only its end. */
#define MAX_STEPS 40
#define MAX_PATH_BYTES 1024
#define ELLIPSIS "…"
#define C_BLOCK "C block"

struct namer {
	const struct path_sources *sources;
	GHashTable *paths;    /* node -> struct path */
	GHashTable *children; /* node -> GPtrArray of struct path */
};

static void path_destroy(void *data)
{
	struct path *path = data;
	g_free(path->text);
	g_free(path->type);
	g_free(path);
}

/* Its type is NULL if it is a block of C's, or has gone. */
static struct object object_of(const struct path_sources *sources, uint32_t index)
{
	const struct node *node = &sources->graph->nodes[index];
	struct span span = blocks_at(sources->survey->blocks, node->block).span;
	struct object object = { .address = span.start + node->offset * BLOCK_ALIGNMENT };
	object.room = span.end - object.address;
	if (!node->is_c_block)
		object.type = object_types_find(sources->survey->types,
						object_type(sources->names, object.address));
	return object;
}

char *paths_type_of(const struct path_sources *sources, uint32_t node)
{
	const struct object_type *type = object_of(sources, node).type;
	if (type)
		return object_types_name(sources->survey->types, type);
	return g_strdup(sources->graph->nodes[node].is_c_block ? C_BLOCK : "?");
}

static struct path *find(const struct namer *namer, uint32_t node)
{
	return g_hash_table_lookup(namer->paths, GUINT_TO_POINTER(node));
}

static void add_way(struct namer *namer, uint32_t node)
{
	for (int steps = 0; node != NO_NODE && steps < MAX_STEPS; steps++) {
		if (!find(namer, node)) {
			struct object object = object_of(namer->sources, node);
			struct path *path = g_new0(struct path, 1);
			path->node = node;
			path->type = paths_type_of(namer->sources, node);
			path->address = object.address;
			path->family = object.type ? object.type->family : FAMILY_OTHER;
			g_hash_table_insert(namer->paths, GUINT_TO_POINTER(node), path);
		}
		node = namer->sources->reach->via[node];
	}
}

static void set_text(struct path *path, const char *before, const char *step)
{
	size_t length = strlen(before);
	bool is_cut = length > MAX_PATH_BYTES;
	const char *kept =
		is_cut ? g_utf8_find_next_char(before + length - MAX_PATH_BYTES, NULL) : before;
	path->text = g_strconcat(is_cut ? ELLIPSIS : "", kept, step, NULL);
	path->last_step = path->text + strlen(path->text) - strlen(step);
}

static void set_text_by_type(struct path *path, const char *before)
{
	g_autofree char *step = g_strdup_printf(".<%s>", path->type);
	set_text(path, before, g_str_has_suffix(before, step) ? "" : step);
	path->kind = STEP_INTERNAL;
}

static void step_destroy(void *step)
{
	g_free(((struct step *)step)->text);
	g_free(step);
}

static void name_children(struct namer *namer, const struct path *parent, const GPtrArray *children)
{
	const struct path_sources *sources = namer->sources;
	g_autoptr(GHashTable) steps = g_hash_table_new_full(NULL, NULL, NULL, step_destroy);
	for (guint i = 0; i < children->len; i++)
		g_hash_table_insert(steps,
				    GSIZE_TO_POINTER(((struct path *)children->pdata[i])->address),
				    g_new0(struct step, 1));
	struct object object = object_of(sources, parent->node);
	const struct path *owner = find(namer, sources->reach->via[parent->node]);
	if (object.type && budget_allows(sources->survey->budget, 0))
		reference_names_find(sources->names, &object, parent->role,
				     owner ? owner->address : 0, steps);
	for (guint i = 0; i < children->len; i++) {
		struct path *child = children->pdata[i];
		const struct step *step =
			g_hash_table_lookup(steps, GSIZE_TO_POINTER(child->address));
		child->kind = step->kind;
		child->role = step->role;
		child->has_position = parent->has_position || step->kind == STEP_POSITION;
		if (step->text)
			set_text(child, parent->text, step->text);
		else
			set_text_by_type(child, parent->text);
	}
}

static void name_roots(struct namer *namer)
{
	const struct path_sources *sources = namer->sources;
	for (guint i = 0; i < sources->roots->len; i++) {
		const struct root *root = &g_array_index(sources->roots, struct root, i);
		struct path *path = find(namer, g_array_index(sources->graph->roots, uint32_t, i));
		if (!path || path->text || sources->reach->via[path->node] != NO_NODE)
			continue;
		set_text(path, "", root->name);
		if (root->is_module) {
			path->role = ROLE_NAMESPACE;
			g_free(path->type);
			path->type = g_strdup("module");
		}
	}
}

/* Returns the paths that have none before them, now with text. */
static GPtrArray *link_paths(struct namer *namer)
{
	GPtrArray *firsts = g_ptr_array_new();
	FOR_EACH_VALUE (struct path, path, namer->paths) {
		uint32_t via = namer->sources->reach->via[path->node];
		if (!find(namer, via)) {
			if (!path->text) {
				set_text_by_type(path, via == NO_NODE ? UNSEEN_HOLDER : ELLIPSIS);
				path->has_position = true;
			}
			g_ptr_array_add(firsts, path);
			continue;
		}
		GPtrArray *children = g_hash_table_lookup(namer->children, GUINT_TO_POINTER(via));
		if (!children) {
			children = g_ptr_array_new();
			g_hash_table_insert(namer->children, GUINT_TO_POINTER(via), children);
		}
		g_ptr_array_add(children, path);
	}
	return firsts;
}

GHashTable *paths_find(const struct path_sources *sources, const GArray *nodes)
{
	g_autoptr(GHashTable) all_children =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
	struct namer namer = { sources, g_hash_table_new_full(NULL, NULL, NULL, path_destroy),
			       all_children };
	for (guint i = 0; i < nodes->len; i++)
		add_way(&namer, g_array_index(nodes, uint32_t, i));
	name_roots(&namer);
	g_autoptr(GPtrArray) named = link_paths(&namer);
	for (guint i = 0; i < named->len; i++) {
		const struct path *path = named->pdata[i];
		GPtrArray *children =
			g_hash_table_lookup(all_children, GUINT_TO_POINTER(path->node));
		if (!children)
			continue;
		name_children(&namer, path, children);
		g_ptr_array_extend(named, children, NULL, NULL);
	}
	return namer.paths;
}
