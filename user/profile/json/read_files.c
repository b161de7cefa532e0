#include "profile/json/read_files.h"

#define UNDATED (-1)

static struct source_file *current_file(const struct reader *reader)
{
	return reader->profile->files->pdata[reader->profile->files->len - 1];
}

static GArray *read_native_leaves(struct reader *reader, const json_t *array)
{
	GArray *leaves = json_array_size(array) ? native_leaves_create() : NULL;
	for (size_t i = 0; i < json_array_size(array); i++) {
		const json_t *object = json_array_get(array, i);
		struct native_leaf leaf = { field_string(reader, object, "module"),
					    field_string(reader, object, "function"),
					    field_number(reader, object, "seconds") };
		g_array_append_val(leaves, leaf);
	}
	return leaves;
}

static GArray *read_held(struct reader *reader, const json_t *row)
{
	const json_t *sizes = json_object_get(row, "held");
	if (!json_array_size(sizes) && !json_array_size(json_object_get(row, "held_samples")))
		return NULL;
	GArray *held = g_array_new(FALSE, FALSE, sizeof(struct point));
	if (!json_array_size(sizes))
		field_points(reader, row, "held_samples", held);
	for (size_t i = 0; i < json_array_size(sizes); i++) {
		struct point point = { UNDATED,
				       checked_number(reader, json_array_get(sizes, i), "held") };
		g_array_append_val(held, point);
	}
	return held;
}

static void add_row(struct reader *reader, const json_t *object, struct row *row, GArray *rows)
{
	row->native_leaves = read_native_leaves(reader, json_object_get(object, "native_leaves"));
	row->held = read_held(reader, object);
	if (json_array_size(json_object_get(object, "async_task_names"))) {
		row->task_names = g_ptr_array_new_with_free_func(g_free);
		field_strings(reader, object, "async_task_names", row->task_names);
	}
	g_array_append_vals(rows, row, 1);
}

static void take_text(struct reader *reader, json_t *line)
{
	GPtrArray *text = current_file(reader)->text;
	reader_require(reader, json_is_string(line) && text->len < MAX_SOURCE_LINES, "text");
	g_ptr_array_add(text, g_strdup(json_string_value(line)));
}

static void refuse_value(struct reader *reader, const char *field)
{
	reader_require(reader, false, field);
	json_decref(input_value(reader->input));
}

/* A column that is no metric of ours has METRICS. */
static GArray *read_columns(struct reader *reader, const char *field)
{
	json_auto_t *names = input_value(reader->input);
	reader_require(reader, json_array_size(names) > 0, field);
	GArray *columns = g_array_new(FALSE, FALSE, sizeof(enum metric));
	for (size_t i = 0; i < json_array_size(names); i++) {
		const char *name = json_string_value(json_array_get(names, i));
		reader_require(reader, name != NULL, field);
		enum metric metric = name ? metric_named(name) : METRICS;
		g_array_append_val(columns, metric);
	}
	return columns;
}

static void take_sparse_row(struct reader *reader, const json_t *values, const GArray *columns,
			    bool is_function)
{
	struct source_file *file = current_file(reader);
	GArray *rows = is_function ? file->functions : file->lines;
	const json_t *rest = json_array_get(values, columns->len);
	struct row row = { .line = checked_index(reader, json_array_get(values, 0), "lineno"),
			   .name = is_function ? field_string(reader, rest, "name") : NULL };
	if (!is_function && rows->len)
		reader_require(reader,
			       row.line > g_array_index(rows, struct row, rows->len - 1).line,
			       "lineno");
	for (guint i = 1; i < columns->len; i++) {
		enum metric metric = g_array_index(columns, enum metric, i);
		if (metric != METRICS)
			row.figures.of[metric] = checked_number(reader, json_array_get(values, i),
								metric_table[metric].name);
	}
	add_row(reader, rest, &row, rows);
}

static void read_table(struct reader *reader, const char *field, bool of_functions)
{
	if (!input_enter_array(reader->input)) {
		refuse_value(reader, field);
		return;
	}
	g_autoptr(GArray) columns = NULL;
	while (input_next_element(reader->input)) {
		if (!columns) {
			columns = read_columns(reader, field);
			continue;
		}
		json_auto_t *values = input_value(reader->input);
		if (!reader->faulty_field)
			take_sparse_row(reader, values, columns, of_functions);
	}
}

static void read_line_table(struct reader *reader)
{
	read_table(reader, "lines", false);
}

static void read_function_table(struct reader *reader)
{
	read_table(reader, "functions", true);
}

static void take_scalene_line(struct reader *reader, json_t *object)
{
	struct source_file *file = current_file(reader);
	struct row row = { .line = file->text->len + 1 };
	reader_require(reader, row.line <= MAX_SOURCE_LINES, "lines");
	reader_require(reader, field_number(reader, object, "lineno") == row.line, "lineno");
	g_ptr_array_add(file->text, field_string(reader, object, "line"));
	if (field_figures(reader, object, &row.figures))
		add_row(reader, object, &row, file->lines);
}

static void take_scalene_function(struct reader *reader, json_t *object)
{
	struct row row = { .line = field_index(reader, object, "lineno"),
			   .name = field_string(reader, object, "line") };
	field_figures(reader, object, &row.figures);
	add_row(reader, object, &row, current_file(reader)->functions);
}

static void read_leaks(struct reader *reader, const char *path, json_t *leaks)
{
	const char *key = NULL;
	const json_t *object = NULL;
	json_object_foreach (leaks, key, object) {
		guint64 line = 0;
		reader_require(
			reader,
			g_ascii_string_to_unsigned(key, 10, 1, MAX_SOURCE_LINES, &line, NULL),
			"leaks");
		struct leak leak = { g_strdup(path),
				     (uint32_t)line,
				     field_number(reader, object, "likelihood"),
				     field_number(reader, object, "velocity_mb_s"),
				     field_string(reader, object, "evidence"),
				     field_frames(reader, object) };
		g_array_append_val(reader->profile->leaks, leak);
	}
}

static void check_rows(struct reader *reader, const GArray *rows, guint last_line)
{
	for (guint i = 0; i < rows->len; i++) {
		uint32_t line = g_array_index(rows, struct row, i).line;
		reader_require(reader, line >= 1 && line <= last_line, "lineno");
	}
}

/* With no `path`, the file has its own. */
static void read_file(struct reader *reader, const char *path, const struct long_member *members)
{
	struct source_file *file = profile_add_file(reader->profile, path);
	json_auto_t *object = read_object(reader, members);
	if (!path)
		file->path = field_string(reader, object, "path");
	file->warning = field_optional_string(object, "source_warning");
	read_leaks(reader, file->path, field_of_type(reader, object, "leaks", JSON_OBJECT));
	for (const struct long_member *member = members; member->key; member++)
		field_of_type(reader, object, member->key, JSON_ARRAY);
	check_rows(reader, file->lines, file->text->len);
	check_rows(reader, file->functions, file->text->len);
}

void read_sparse_files(struct reader *reader)
{
	static const struct long_member members[] = {
		{ "text", .take_element = take_text },
		{ "lines", .read_value = read_line_table },
		{ "functions", .read_value = read_function_table },
		{ 0 },
	};
	if (!input_enter_array(reader->input)) {
		refuse_value(reader, "files");
		return;
	}
	while (input_next_element(reader->input))
		if (reader->faulty_field)
			refuse_value(reader, "files");
		else
			read_file(reader, NULL, members);
}

static void date_rows(struct reader *reader, const GArray *rows)
{
	const GArray *footprint = reader->profile->footprint;
	for (guint i = 0; i < rows->len; i++) {
		GArray *held = g_array_index(rows, struct row, i).held;
		if (!held || g_array_index(held, struct point, 0).time_ns != UNDATED)
			continue;
		reader_require(reader, held->len == footprint->len, "held");
		for (guint at = 0; at < MIN(held->len, footprint->len); at++)
			g_array_index(held, struct point, at).time_ns =
				g_array_index(footprint, struct point, at).time_ns;
	}
}

void date_sparse_rows(struct reader *reader)
{
	for (guint i = 0; i < reader->profile->files->len; i++) {
		const struct source_file *file = reader->profile->files->pdata[i];
		date_rows(reader, file->lines);
		date_rows(reader, file->functions);
	}
}

void read_scalene_files(struct reader *reader)
{
	static const struct long_member members[] = {
		{ "lines", .take_element = take_scalene_line },
		{ "functions", .take_element = take_scalene_function },
		{ 0 },
	};
	if (!input_enter_object(reader->input)) {
		refuse_value(reader, "files");
		return;
	}
	for (json_t *path = NULL; (path = input_next_key(reader->input)); json_decref(path))
		read_file(reader, json_string_value(path), members);
}
