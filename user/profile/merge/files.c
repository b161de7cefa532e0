#include "profile/merge/files.h"

#include "profile/order.h"

#define MAX_NATIVE_LEAVES 8
#define VERSIONS_WARNING                                                                           \
	"the summed profiles hold different versions of this file, so figures may be beside the "  \
	"wrong lines"

struct file_merger {
	struct profile *sum;
	struct places *places;
	struct timelines *timelines;
	struct merge_terms terms;
};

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

static struct source_file *known_file(const struct file_merger *merger, const char *key)
{
	guint index = 0;
	return places_find(merger->places, key, &index) ? merger->sum->files->pdata[index] : NULL;
}

/* `taken` has the sum's paths that other files of this input stand for. */
static struct source_file *file_for(const struct file_merger *merger,
				    const struct source_file *file, GHashTable *taken)
{
	g_autofree char *by_path = g_strconcat("file ", file->path, NULL);
	struct source_file *sum = known_file(merger, by_path);
	if (sum)
		return sum;
	g_autofree char *by_content = content_key(file);
	sum = is_blank(file->text) ? NULL : known_file(merger, by_content);
	if (sum && g_hash_table_add(taken, sum->path)) {
		places_move_path(merger->places, file->path, sum->path);
		return sum;
	}
	places_set(merger->places, g_steal_pointer(&by_path), merger->sum->files->len);
	places_set(merger->places, g_steal_pointer(&by_content), merger->sum->files->len);
	return profile_add_file(merger->sum, file->path);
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

static void add_leaves(const struct file_merger *merger, struct row *sum, const char *row_key,
		       const GArray *leaves)
{
	if (!sum->native_leaves)
		sum->native_leaves = native_leaves_create();
	for (guint i = 0; i < leaves->len; i++) {
		const struct native_leaf *leaf = &g_array_index(leaves, struct native_leaf, i);
		char *key = g_strjoin("\n", "leaf", leaf->module, leaf->function, row_key, NULL);
		struct native_leaf *total =
			places_element(merger->places, sum->native_leaves, key, NULL);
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

static guint file_number(const struct file_merger *merger, const struct source_file *file)
{
	g_autofree char *key = g_strconcat("file ", file->path, NULL);
	guint index = 0;
	places_find(merger->places, key, &index);
	return index;
}

static void add_rows(const struct file_merger *merger, guint file, GArray *sums, const GArray *rows,
		     const struct profile *input)
{
	for (guint i = 0; i < rows->len; i++) {
		const struct row *row = &g_array_index(rows, struct row, i);
		g_autofree char *key = row_key(file, row);
		struct row *sum = places_element(merger->places, sums, g_strdup(key), NULL);
		if (!sum->line)
			*sum = (struct row){ .line = row->line, .name = g_strdup(row->name) };
		figures_merge(&sum->figures, &row->figures, merger->terms);
		timelines_add_points(merger->timelines, key, row->held, input);
		if (row->task_names)
			add_task_names(sum, row->task_names);
		if (row->native_leaves)
			add_leaves(merger, sum, key, row->native_leaves);
	}
}

void merge_files(struct profile *sum, struct places *places, struct timelines *timelines,
		 const struct profile *input, struct merge_terms terms)
{
	const struct file_merger merger = { sum, places, timelines, terms };
	g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
	for (guint i = 0; i < input->files->len; i++)
		g_hash_table_add(taken, ((struct source_file *)input->files->pdata[i])->path);
	places_forget_paths(places);
	for (guint i = 0; i < input->files->len; i++) {
		const struct source_file *file = input->files->pdata[i];
		struct source_file *total = file_for(&merger, file, taken);
		guint number = file_number(&merger, total);
		add_text(total, file);
		add_rows(&merger, number, total->lines, file->lines, input);
		add_rows(&merger, number, total->functions, file->functions, input);
	}
}

static int busiest_leaf_first(const void *left, const void *right)
{
	return COMPARE(((const struct native_leaf *)right)->seconds,
		       ((const struct native_leaf *)left)->seconds);
}

static void finish_rows(const struct timelines *timelines, guint file, GArray *rows,
			double input_sec, double elapsed_sec)
{
	for (guint i = 0; i < rows->len; i++) {
		struct row *row = &g_array_index(rows, struct row, i);
		g_autofree char *key = row_key(file, row);
		figures_settle(&row->figures, input_sec);
		row->held = timelines_points(timelines, key, elapsed_sec);
		if (!row->native_leaves)
			continue;
		g_array_sort(row->native_leaves, busiest_leaf_first);
		g_array_set_size(row->native_leaves,
				 MIN(row->native_leaves->len, MAX_NATIVE_LEAVES));
	}
}

void merge_files_finish(struct profile *sum, const struct timelines *timelines, double input_sec)
{
	for (guint i = 0; i < sum->files->len; i++) {
		struct source_file *file = sum->files->pdata[i];
		finish_rows(timelines, i, file->lines, input_sec, sum->elapsed_sec);
		finish_rows(timelines, i, file->functions, input_sec, sum->elapsed_sec);
	}
	profile_sort_files(sum);
}
