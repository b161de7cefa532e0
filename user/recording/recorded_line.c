#include "recording/recorded_line.h"

#include "recording/interning.h"

/* A function that matters is sampled long before this many others are. */
#define MAX_LEAVES_PER_LINE 1024

static guint line_hash(const void *key)
{
	const struct recorded_line *line = key;
	return hash_pair(line->file, line->line);
}

static gboolean line_equal(const void *left, const void *right)
{
	const struct recorded_line *a = left;
	const struct recorded_line *b = right;
	return a->file == b->file && a->line == b->line;
}

static void line_destroy(void *data)
{
	struct recorded_line *line = data;
	account_clear(&line->account);
	if (line->awaits.names)
		g_ptr_array_unref(line->awaits.names);
	if (line->native_leaves)
		g_hash_table_unref(line->native_leaves);
	g_free(line);
}

GHashTable *recorded_lines_create(void)
{
	return g_hash_table_new_full(line_hash, line_equal, line_destroy, NULL);
}

struct recorded_line *recorded_line_of(GHashTable *lines, const struct location *location)
{
	struct recorded_line key = { .file = location->function->file, .line = location->line };
	return intern(lines, &key, sizeof(key));
}

void recorded_line_add_leaf(struct recorded_line *line, struct native_function *leaf,
			    int64_t cpu_ns)
{
	if (!line->native_leaves)
		line->native_leaves = g_hash_table_new(NULL, NULL);
	intptr_t before_ns = (intptr_t)g_hash_table_lookup(line->native_leaves, leaf);
	if (before_ns || g_hash_table_size(line->native_leaves) < MAX_LEAVES_PER_LINE)
		g_hash_table_insert(line->native_leaves, leaf, (void *)(before_ns + cpu_ns));
}

bool recorded_line_await(struct recorded_line *line, struct await_weight weight)
{
	if (line->awaits.sample_ns != weight.sample_ns) {
		line->awaits.sample_ns = weight.sample_ns;
		line->awaits.tasks = 0;
		line->awaits.names_tried = 0;
		line->awaits.occupied_sec += weight.seconds;
	}
	line->awaits.tasks += weight.tasks;
	line->awaits.peak_tasks = MAX(line->awaits.peak_tasks, line->awaits.tasks);
	return line->awaits.names_tried++ < MAX_TASK_NAMES &&
	       (!line->awaits.names || line->awaits.names->len < MAX_TASK_NAMES);
}

void recorded_line_name_task(struct recorded_line *line, char *name)
{
	GPtrArray **names = &line->awaits.names;
	if (!*names)
		*names = g_ptr_array_new_with_free_func(g_free);
	if (name && !g_ptr_array_find_with_equal_func(*names, name, g_str_equal, NULL))
		g_ptr_array_add(*names, name);
	else
		g_free(name);
}
