/* Merges source files, and the rows of their lines and functions. */
#include "profile/merge_parts.h"
#include "profile/order.h"
#include "profile/recording.h"

#define MAX_NATIVE_LEAVES 8
#define VERSIONS_WARNING                                                                           \
	"the summed profiles hold different versions of this file, so figures may be beside the "  \
	"wrong lines"

static bool is_blank(const GPtrArray *text)
{
	for (guint i = 0; i < text->len; i++)
		if (strcmp(text->pdata[i], "\n") != 0)
			return false;
	return true;
}

/* Copies of a file under different roots have this in common. */
static char *content_key(const struct source_file *file)
{
	g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA1);
	for (guint i = 0; i < file->text->len; i++)
		g_checksum_update(digest, file->text->pdata[i], -1);
	g_autofree char *name = g_path_get_basename(file->path);
	return g_strconcat("text ", g_checksum_get_string(digest), name, NULL);
}

static struct source_file *known_file(const struct merger *merger, const char *key)
{
	guint place = GPOINTER_TO_UINT(g_hash_table_lookup(merger->places, key));
	return place ? merger->sum->files->pdata[place - 1] : NULL;
}

/* `taken` has the sum's paths that other files of this input stand for. */
static struct source_file *file_for(struct merger *merger, const struct source_file *file,
				    GHashTable *taken)
{
	g_autofree char *by_path = g_strconcat("file ", file->path, NULL);
	struct source_file *sum = known_file(merger, by_path);
	if (sum)
		return sum;
	g_autofree char *by_content = content_key(file);
	sum = is_blank(file->text) ? NULL : known_file(merger, by_content);
	if (sum && g_hash_table_add(taken, sum->path)) {
		g_hash_table_insert(merger->paths, g_strdup(file->path), sum->path);
		return sum;
	}
	sum = profile_add_file(merger->sum, file->path);
	void *place = GUINT_TO_POINTER(merger->sum->files->len);
	g_hash_table_insert(merger->places, g_steal_pointer(&by_path), place);
	g_hash_table_insert(merger->places, g_steal_pointer(&by_content), place);
	return sum;
}

static void set_warning(struct source_file *file, const char *warning)
{
	g_free(file->warning);
	file->warning = g_strdup(warning);
}

/* The first text that there is stays. */
static void add_text(struct source_file *sum, const struct source_file *file)
{
	guint length = MAX(sum->text->len, file->text->len);
	if (is_blank(sum->text)) {
		g_ptr_array_set_size(sum->text, 0);
		for (guint i = 0; i < file->text->len; i++)
			g_ptr_array_add(sum->text, g_strdup(file->text->pdata[i]));
		set_warning(sum, file->warning);
	} else if (!is_blank(file->text) && !same_strings(sum->text, file->text)) {
		set_warning(sum, VERSIONS_WARNING);
	} else if (!is_blank(file->text) && !sum->warning) {
		set_warning(sum, file->warning);
	}
	while (sum->text->len < length)
		g_ptr_array_add(sum->text, g_strdup("\n"));
}

static void add_task_names(struct row *sum, const GPtrArray *names)
{
	if (!sum->task_names)
		sum->task_names = g_ptr_array_new_with_free_func(g_free);
	for (guint i = 0; i < names->len && sum->task_names->len < MAX_TASK_NAMES; i++)
		if (!g_ptr_array_find_with_equal_func(sum->task_names, names->pdata[i], g_str_equal,
						      NULL))
			g_ptr_array_add(sum->task_names, g_strdup(names->pdata[i]));
}

static void add_leaves(struct merger *merger, struct row *sum, const char *row_key,
		       const GArray *leaves)
{
	if (!sum->native_leaves)
		sum->native_leaves = native_leaves_create();
	for (guint i = 0; i < leaves->len; i++) {
		const struct native_leaf *leaf = &g_array_index(leaves, struct native_leaf, i);
		char *key = g_strjoin("\n", "leaf", leaf->module, leaf->function, row_key, NULL);
		struct native_leaf *total = merger_place(merger, sum->native_leaves, key, NULL);
		if (!total->module)
			*total = (struct native_leaf){ .module = g_strdup(leaf->module),
						       .function = g_strdup(leaf->function) };
		total->seconds += leaf->seconds;
	}
}

static char *row_key(guint file_number, const struct row *row)
{
	return g_strdup_printf("row %u %u%s%s", file_number, row->line, row->name ? " " : "",
			       row->name ? row->name : "");
}

static guint file_number(const struct merger *merger, const struct source_file *file)
{
	g_autofree char *key = g_strconcat("file ", file->path, NULL);
	return GPOINTER_TO_UINT(g_hash_table_lookup(merger->places, key));
}

static void add_rows(struct merger *merger, guint file, GArray *sums, const GArray *rows,
		     const struct profile *input)
{
	for (guint i = 0; i < rows->len; i++) {
		const struct row *row = &g_array_index(rows, struct row, i);
		g_autofree char *key = row_key(file, row);
		struct row *sum = merger_place(merger, sums, g_strdup(key), NULL);
		if (!sum->line)
			*sum = (struct row){ .line = row->line, .name = g_strdup(row->name) };
		merger_add_figures(&sum->figures, &row->figures, input->elapsed_sec);
		merge_points(merger, key, row->held, input);
		if (row->task_names)
			add_task_names(sum, row->task_names);
		if (row->native_leaves)
			add_leaves(merger, sum, key, row->native_leaves);
	}
}

void merge_files(struct merger *merger, const struct profile *input)
{
	g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
	for (guint i = 0; i < input->files->len; i++)
		g_hash_table_add(taken, ((struct source_file *)input->files->pdata[i])->path);
	g_hash_table_remove_all(merger->paths);
	for (guint i = 0; i < input->files->len; i++) {
		const struct source_file *file = input->files->pdata[i];
		struct source_file *sum = file_for(merger, file, taken);
		guint number = file_number(merger, sum);
		add_text(sum, file);
		add_rows(merger, number, sum->lines, file->lines, input);
		add_rows(merger, number, sum->functions, file->functions, input);
	}
}

static int busiest_leaf_first(const void *left, const void *right)
{
	return COMPARE(((const struct native_leaf *)right)->seconds,
		       ((const struct native_leaf *)left)->seconds);
}

static void finish_rows(const struct merger *merger, guint file, GArray *rows, const GArray *axis)
{
	for (guint i = 0; i < rows->len; i++) {
		struct row *row = &g_array_index(rows, struct row, i);
		g_autofree char *key = row_key(file, row);
		merger_settle_figures(&row->figures, merger->input_sec);
		row->held = merge_points_finish(merger, key, axis);
		if (!row->native_leaves)
			continue;
		g_array_sort(row->native_leaves, busiest_leaf_first);
		g_array_set_size(row->native_leaves,
				 MIN(row->native_leaves->len, MAX_NATIVE_LEAVES));
	}
}

void merge_files_finish(struct merger *merger, const GArray *axis)
{
	const GPtrArray *files = merger->sum->files;
	for (guint i = 0; i < files->len; i++) {
		struct source_file *file = files->pdata[i];
		finish_rows(merger, i + 1, file->lines, axis);
		finish_rows(merger, i + 1, file->functions, axis);
	}
	profile_sort_files(merger->sum);
}
