#include "report/call_tree.h"

#include "profile/outside.h"
#include "profile/packages.h"

#define HIDDEN UINT32_MAX

struct call_tree {
	struct call_node root;
	GPtrArray *nodes; /* all the others, in the order first seen */
};

struct function {
	const struct frame *frame;
	bool is_own;
	/* Where it is on the stack in hand, if `stack` is that one's number. */
	guint stack;
	struct call_node *node;
	bool has_recursed;
};

struct builder {
	const struct profile *profile;
	struct call_tree *tree;
	uint32_t *function_of; /* for each frame, an index in `functions`, or HIDDEN */
	GArray *functions;
	GHashTable *edges; /* a set of struct call_node, by parent and frame */
};

static guint edge_hash(const void *key)
{
	const struct call_node *node = key;
	return (guint)(((uintptr_t)node->parent * 31 + (uintptr_t)node->frame) *
			       UINT64_C(0x9e3779b97f4a7c15) >>
		       32);
}

static gboolean edge_equal(const void *left, const void *right)
{
	const struct call_node *a = left;
	const struct call_node *b = right;
	return a->parent == b->parent && a->frame == b->frame;
}

static bool is_importlib(const struct frame *frame)
{
	return g_str_has_prefix(frame->file, "<frozen importlib._bootstrap");
}

/* Frames that say nothing: those with no name, and those that only start a program, import a module
 * or make a call. */
static bool is_plumbing(const struct profile *profile, const struct frame *frame)
{
	if (frame->native)
		return frame->file[0] == '[' || strstr(frame->function, "+0x") ||
		       g_str_has_prefix(frame->function, "PyObject_Vectorcall") ||
		       g_str_has_prefix(frame->function, "PyObject_Call") ||
		       strcmp(frame->function, "_PyObject_MakeTpCall") == 0;
	const char *name = path_in_library(frame->file);
	return is_importlib(frame) || strcmp(frame->file, "<frozen runpy>") == 0 ||
	       g_strcmp0(name, "runpy.py") == 0 ||
	       g_ptr_array_find_with_equal_func(profile->installed.launchers, frame->file,
						g_str_equal, NULL);
}

static void find_functions(struct builder *builder)
{
	const struct profile *profile = builder->profile;
	g_autoptr(GHashTable) own_files = g_hash_table_new(g_str_hash, g_str_equal);
	for (guint i = 0; i < profile->files->len; i++) {
		char *path = ((struct source_file *)profile->files->pdata[i])->path;
		if (!path_in_library(path) && path[0] != '<')
			g_hash_table_add(own_files, path);
	}
	g_autoptr(GHashTable) positions =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (guint i = 0; i < profile->frames->len; i++) {
		const struct frame *frame = profile_frame(profile, i);
		char *key = g_strdup_printf("%zu %s%s", strlen(frame->file), frame->file,
					    frame->function);
		guint position = GPOINTER_TO_UINT(g_hash_table_lookup(positions, key));
		if (!position) {
			struct function function = { .frame = frame,
						     .is_own = g_hash_table_contains(own_files,
										     frame->file) };
			position = g_array_append_val(builder->functions, function)->len;
		}
		g_hash_table_insert(positions, key, GUINT_TO_POINTER(position));
		builder->function_of[i] = is_plumbing(profile, frame) ? HIDDEN : position - 1;
	}
}

static struct call_node *child_of(struct builder *builder, struct call_node *parent,
				  const struct function *function)
{
	struct call_node key = { .parent = parent,
				 .frame = function->frame,
				 .is_own = function->is_own };
	struct call_node *node = g_hash_table_lookup(builder->edges, &key);
	if (node || builder->tree->nodes->len >= MAX_CALL_NODES)
		return node;
	node = g_memdup2(&key, sizeof(key));
	g_ptr_array_add(builder->tree->nodes, node);
	g_hash_table_add(builder->edges, node);
	return node;
}

static void add_stack(struct builder *builder, guint number, const struct stack *stack,
		      double weight)
{
	struct call_node *node = &builder->tree->root;
	if (!stack->frames->len)
		node = child_of(builder, node, &(struct function){ 0 }) ?: node;
	for (guint i = 0; i < stack->frames->len; i++) {
		uint32_t index = g_array_index(stack->frames, uint32_t, i);
		const struct frame *frame = profile_frame(builder->profile, index);
		const struct frame *caller =
			i ? profile_frame(builder->profile,
					  g_array_index(stack->frames, uint32_t, i - 1))
			  : NULL;
		if (builder->function_of[index] == HIDDEN ||
		    (caller && frame_is_part_of(frame, caller)))
			continue;
		struct function *function = &g_array_index(builder->functions, struct function,
							   builder->function_of[index]);
		if (function->stack == number) {
			function->node->recursive += function->has_recursed ? 0 : weight;
			function->has_recursed = true;
			continue;
		}
		struct call_node *child = child_of(builder, node, function);
		if (!child)
			break;
		child->is_import |=
			caller && is_importlib(caller) && strcmp(frame->function, "<module>") == 0;
		function->stack = number;
		function->node = node = child;
		function->has_recursed = false;
	}
	for (; node; node = node->parent) {
		node->weight += weight;
		node->inferred_sec += stack->figures.of[INFERRED_SEC];
	}
}

static int heaviest_first(const void *left, const void *right)
{
	return COMPARE((*(struct call_node *const *)right)->weight,
		       (*(struct call_node *const *)left)->weight);
}

static void link_children(struct call_tree *tree)
{
	g_ptr_array_sort(tree->nodes, heaviest_first);
	for (guint i = tree->nodes->len; i-- > 0;) {
		struct call_node *node = tree->nodes->pdata[i];
		node->next_sibling = node->parent->heaviest_child;
		node->parent->heaviest_child = node;
	}
}

struct call_tree *call_tree_create(const struct profile *profile, struct weight weight,
				   bool in_scope_only)
{
	struct call_tree *tree = g_new0(struct call_tree, 1);
	tree->nodes = g_ptr_array_new_with_free_func(g_free);
	g_autofree uint32_t *function_of = g_new(uint32_t, profile->frames->len + 1);
	g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(struct function));
	g_autoptr(GHashTable) edges = g_hash_table_new(edge_hash, edge_equal);
	g_autofree int64_t *outside = in_scope_only ? outside_frames(profile) : NULL;
	struct builder builder = { profile, tree, function_of, functions, edges };
	find_functions(&builder);
	for (guint i = 0; i < profile->stacks->len; i++) {
		const struct stack *stack = &g_array_index(profile->stacks, struct stack, i);
		double amount = weight_of(weight, &stack->figures);
		if (amount > 0 && (!outside || outside[i] == STACK_IN_SCOPE))
			add_stack(&builder, i + 1, stack, amount);
	}
	link_children(tree);
	return tree;
}

void call_tree_destroy(struct call_tree *tree)
{
	g_ptr_array_unref(tree->nodes);
	g_free(tree);
}

const struct call_node *call_tree_root(const struct call_tree *tree)
{
	return &tree->root;
}
