#include "profile/json.h"
#include "profile/json_tree.h"

/* Far above any real figure, and low enough that sums and conversions to integers are safe. */
#define MAX_FIGURE 1e18

/* The first fault is kept and reading goes on with zeros, so that no caller has to check. */
struct reader {
	struct profile *profile;
	GHashTable *metrics; /* from each name to its place in metric_names */
	const char *faulty_field;
};

static void require(struct reader *reader, bool holds, const char *field)
{
	if (!holds && !reader->faulty_field)
		reader->faulty_field = field;
}

static const struct node *member(struct reader *reader, const struct node *object, const char *key,
				 json_type type)
{
	const struct node *value = node_member(object, key);
	bool fits = node_is(value, type);
	require(reader, fits, key);
	return fits ? value : NULL;
}

static double checked_number(struct reader *reader, const struct node *value, const char *field,
			     double limit)
{
	bool fits = node_is(value, JSON_REAL) && value->number >= 0 && value->number <= limit;
	require(reader, fits, field);
	return fits ? value->number : 0;
}

static double number(struct reader *reader, const struct node *object, const char *key)
{
	return checked_number(reader, node_member(object, key), key, MAX_FIGURE);
}

static uint32_t number_below(struct reader *reader, const struct node *object, const char *key,
			     double bound)
{
	return (uint32_t)checked_number(reader, node_member(object, key), key, bound - 1);
}

static char *string(struct reader *reader, const struct node *object, const char *key)
{
	const struct node *value = member(reader, object, key, JSON_STRING);
	return g_strdup(value ? node_string(value) : "");
}

static char *optional_string(const struct node *object, const char *key)
{
	return g_strdup(node_string(node_member(object, key)));
}

static void read_strings(struct reader *reader, const struct node *object, const char *key,
			 GPtrArray *strings)
{
	const struct node *array = member(reader, object, key, JSON_ARRAY);
	for (size_t i = 0; i < node_count(array); i++) {
		const char *text = node_string(node_at(array, i));
		require(reader, text != NULL, key);
		g_ptr_array_add(strings, g_strdup(text ? text : ""));
	}
}

/* A metric that is absent is zero: stacks leave zeros out, and later releases add metrics. */
static bool read_figures(struct reader *reader, const struct node *object, struct figures *figures)
{
	bool any = false;
	for (size_t i = 0; node_is(object, JSON_OBJECT) && i < object->count; i++) {
		const struct node *value = node_at(object, i);
		const char *const *name = g_hash_table_lookup(reader->metrics, value->key);
		if (!name)
			continue;
		double *figure = &figures->of[name - metric_names];
		*figure = checked_number(reader, value, *name, MAX_FIGURE);
		any |= *figure > 0;
	}
	return any;
}

static void read_points(struct reader *reader, const struct node *object, const char *key,
			GArray *points)
{
	const struct node *array = member(reader, object, key, JSON_ARRAY);
	for (size_t i = 0; i < node_count(array); i++) {
		const struct node *pair = node_at(array, i);
		struct point point = {
			(int64_t)checked_number(reader, node_at(pair, 0), key, MAX_FIGURE),
			checked_number(reader, node_at(pair, 1), key, MAX_FIGURE),
		};
		g_array_append_val(points, point);
	}
}

static GArray *read_native_leaves(struct reader *reader, const struct node *array)
{
	GArray *leaves = node_count(array) ? native_leaves_create() : NULL;
	for (size_t i = 0; i < node_count(array); i++) {
		const struct node *object = node_at(array, i);
		struct native_leaf leaf = { string(reader, object, "module"),
					    string(reader, object, "function"),
					    number(reader, object, "seconds") };
		g_array_append_val(leaves, leaf);
	}
	return leaves;
}

static void add_row(struct reader *reader, const struct node *object, struct row row, GArray *rows)
{
	row.native_leaves = read_native_leaves(reader, node_member(object, "native_leaves"));
	if (node_count(node_member(object, "held_samples"))) {
		row.held = g_array_new(FALSE, FALSE, sizeof(struct point));
		read_points(reader, object, "held_samples", row.held);
	}
	if (node_count(node_member(object, "async_task_names"))) {
		row.task_names = g_ptr_array_new_with_free_func(g_free);
		read_strings(reader, object, "async_task_names", row.task_names);
	}
	g_array_append_val(rows, row);
}

static GArray *read_frame_indexes(struct reader *reader, const struct node *object)
{
	GArray *frames = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	const struct node *indexes = member(reader, object, "frames", JSON_ARRAY);
	for (size_t at = 0; at < node_count(indexes); at++) {
		uint32_t index = (uint32_t)checked_number(reader, node_at(indexes, at), "frames",
							  reader->profile->frames->len - 1.0);
		g_array_append_val(frames, index);
	}
	return frames;
}

static void read_leaks(struct reader *reader, const char *path, const struct node *leaks)
{
	for (size_t i = 0; i < node_count(leaks); i++) {
		const struct node *object = node_at(leaks, i);
		guint64 line = 0;
		require(reader,
			g_ascii_string_to_unsigned(object->key, 10, 1, MAX_SOURCE_LINES, &line,
						   NULL),
			"leaks");
		struct leak leak = { g_strdup(path),
				     (uint32_t)line,
				     number(reader, object, "likelihood"),
				     number(reader, object, "velocity_mb_s"),
				     string(reader, object, "evidence"),
				     read_frame_indexes(reader, object) };
		g_array_append_val(reader->profile->leaks, leak);
	}
}

static void read_file(struct reader *reader, const char *path, const struct node *object)
{
	struct source_file *file = profile_add_file(reader->profile, path);
	file->warning = optional_string(object, "source_warning");
	read_leaks(reader, path, member(reader, object, "leaks", JSON_OBJECT));

	const struct node *lines = member(reader, object, "lines", JSON_ARRAY);
	require(reader, node_count(lines) <= MAX_SOURCE_LINES, "lines");
	for (uint32_t i = 0; i < node_count(lines) && !reader->faulty_field; i++) {
		const struct node *line = node_at(lines, i);
		struct row row = { .line = i + 1 };
		require(reader, number(reader, line, "lineno") == row.line, "lineno");
		g_ptr_array_add(file->text, string(reader, line, "line"));
		if (read_figures(reader, line, &row.figures))
			add_row(reader, line, row, file->lines);
	}

	const struct node *functions = member(reader, object, "functions", JSON_ARRAY);
	for (size_t i = 0; i < node_count(functions); i++) {
		const struct node *function = node_at(functions, i);
		struct row row = { .line = number_below(reader, function, "lineno",
							file->text->len + 1),
				   .name = string(reader, function, "line") };
		require(reader, row.line >= 1, "lineno");
		read_figures(reader, function, &row.figures);
		add_row(reader, function, row, file->functions);
	}
}

static void read_marks(struct reader *reader, const struct node *object, const char *key,
		       bool *marks)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	read_strings(reader, object, key, names);
	for (int metric = 0; metric < METRICS; metric++)
		marks[metric] = g_ptr_array_find_with_equal_func(names, metric_names[metric],
								 g_str_equal, NULL);
}

static void read_trust(struct reader *reader, const struct node *object)
{
	struct trust *trust = &reader->profile->trust;
	trust->samples = (uint64_t)number(reader, object, "samples");
	trust->copy_threshold_bytes = (uint64_t)number(reader, object, "copy_threshold_bytes");
	trust->from_user_space = node_is(node_member(object, "from_user_space"), JSON_TRUE);
	trust->gpu_is_device_wide = node_is(node_member(object, "gpu_device_wide"), JSON_TRUE);
	trust->scope_widened = node_is(node_member(object, "scope_widened"), JSON_TRUE);
	const struct node *coverage = member(reader, object, "coverage", JSON_OBJECT);
	trust->allocation_coverage = number(reader, coverage, "allocations");
	trust->copy_coverage = number(reader, coverage, "copies");
	read_marks(reader, object, "estimates", trust->is_estimate);
	read_marks(reader, object, "lower_bounds", trust->is_lower_bound);
	trust->gc_source = optional_string(object, "gc_source");
	trust->import_source = optional_string(object, "import_source");
	read_strings(reader, object, "notes", trust->notes);

	const struct node *lost = member(reader, object, "lost", JSON_OBJECT);
	for (size_t i = 0; i < node_count(lost); i++) {
		const struct node *count = node_at(lost, i);
		profile_add_loss(reader->profile, count->key,
				 (uint64_t)checked_number(reader, count, "lost", MAX_FIGURE));
	}
}

static void read_environment(struct reader *reader, const struct node *object)
{
	reader->profile->environment = (struct environment){
		.profiler = optional_string(object, "profiler"),
		.python = optional_string(object, "python"),
		.kernel = optional_string(object, "kernel"),
		.machine = optional_string(object, "machine"),
		.cpu = optional_string(object, "cpu"),
		.git_commit = optional_string(object, "git_commit"),
		.cpu_count = (uint64_t)number(reader, object, "cpu_count"),
		.sampling_period_sec = number(reader, object, "sampling_period_sec"),
	};
}

static void read_timeline(struct reader *reader, const struct node *object, size_t stacks,
			  struct task *thread)
{
	const struct node *slices = node_member(object, "slices");
	if (!slices)
		return;
	thread->first_slice = number_below(reader, object, "first_slice", INT32_MAX);
	thread->slices = g_array_new(FALSE, FALSE, sizeof(struct time_slice));
	for (size_t i = 0; i < node_count(slices); i++) {
		const struct node *values = node_at(slices, i);
		const struct node *stack = node_at(values, ACTIVITIES);
		struct time_slice slice = { .stack = -1 };
		for (int activity = 0; activity < ACTIVITIES; activity++)
			slice.seconds[activity] = (float)checked_number(
				reader, node_at(values, activity), "slices", MAX_FIGURE);
		if (!node_is(stack, JSON_NULL))
			slice.stack = (int32_t)checked_number(reader, stack, "slices",
							      (double)stacks - 1);
		g_array_append_val(thread->slices, slice);
	}
}

static void read_tasks(struct reader *reader, const struct node *ours)
{
	struct profile *profile = reader->profile;
	const struct node *processes = member(reader, ours, "processes", JSON_ARRAY);
	for (size_t i = 0; i < node_count(processes); i++) {
		const struct node *object = node_at(processes, i);
		struct task task = { .id = number_below(reader, object, "pid", UINT32_MAX),
				     .name = string(reader, object, "command") };
		read_figures(reader, object, &task.figures);
		g_array_append_val(profile->processes, task);
	}
	const struct node *threads = member(reader, ours, "threads", JSON_ARRAY);
	for (size_t i = 0; i < node_count(threads); i++) {
		const struct node *object = node_at(threads, i);
		struct task task = {
			.id = number_below(reader, object, "tid", UINT32_MAX),
			.process = number_below(reader, object, "process", profile->processes->len),
			.name = string(reader, object, "name"),
		};
		read_figures(reader, object, &task.figures);
		read_timeline(reader, object, node_count(node_member(ours, "stacks")), &task);
		g_array_append_val(profile->threads, task);
	}
	if (node_member(ours, "slice_sec"))
		profile->slice_sec = number(reader, ours, "slice_sec");
}

static void read_stacks(struct reader *reader, const struct node *ours)
{
	struct profile *profile = reader->profile;
	const struct node *frames = member(reader, ours, "frames", JSON_ARRAY);
	for (size_t i = 0; i < node_count(frames); i++) {
		const struct node *object = node_at(frames, i);
		struct frame frame = {
			.file = string(reader, object, "file"),
			.function = string(reader, object, "function"),
			.line = number_below(reader, object, "line", UINT32_MAX + 1.0),
			.native = node_is(node_member(object, "native"), JSON_TRUE)
		};
		if (frame.native)
			frame.offset = (uint64_t)number(reader, object, "offset");
		g_array_append_val(profile->frames, frame);
	}
	const struct node *stacks = member(reader, ours, "stacks", JSON_ARRAY);
	for (size_t i = 0; i < node_count(stacks); i++) {
		const struct node *object = node_at(stacks, i);
		struct stack stack = {
			.thread = number_below(reader, object, "thread", profile->threads->len),
			.frames = read_frame_indexes(reader, object),
		};
		read_figures(reader, object, &stack.figures);
		g_array_append_val(profile->stacks, stack);
	}
}

static void read_causes(struct reader *reader, const struct node *ours)
{
	struct profile *profile = reader->profile;
	const struct node *growth = member(reader, ours, "growth", JSON_OBJECT);
	profile->growth.mb_per_sec = number(reader, growth, "velocity_mb_s");
	const struct node *candidates = member(reader, growth, "candidates", JSON_ARRAY);
	for (size_t i = 0; i < node_count(candidates); i++) {
		const struct node *object = node_at(candidates, i);
		struct frame place = { .file = string(reader, object, "file"),
				       .line = number_below(reader, object, "line", UINT32_MAX) };
		g_array_append_val(profile->growth.candidates, place);
	}
	const struct node *imports = member(reader, ours, "imports", JSON_ARRAY);
	for (size_t i = 0; i < node_count(imports); i++) {
		const struct node *object = node_at(imports, i);
		struct import import = { string(reader, object, "module"),
					 number(reader, object, "total_sec"),
					 number(reader, object, "self_sec") };
		g_array_append_val(profile->imports, import);
	}
}

static void read_profile(struct reader *reader, const struct node *root, const struct node *ours)
{
	struct profile *profile = reader->profile;
	g_autofree char *mode = string(reader, ours, "mode");
	profile->attached = strcmp(mode, "attach") == 0;
	read_strings(reader, ours, "command", profile->command);
	read_environment(reader, member(reader, ours, "environment", JSON_OBJECT));
	read_trust(reader, member(reader, ours, "trust", JSON_OBJECT));
	read_figures(reader, member(reader, ours, "totals", JSON_OBJECT), &profile->totals);
	read_figures(reader, member(reader, ours, "outside", JSON_OBJECT), &profile->outside);
	read_causes(reader, ours);
	read_tasks(reader, ours);
	read_stacks(reader, ours);

	profile->program = string(reader, root, "program");
	if (!profile->program[0])
		g_clear_pointer(&profile->program, g_free);
	profile->has_memory = node_is(node_member(root, "memory"), JSON_TRUE);
	profile->has_gpu = node_is(node_member(root, "gpu"), JSON_TRUE);
	profile->bare_for_scalene = !node_member(root, "combined_stacks");
	profile->runs = node_to_json(node_member(ours, "runs"));
	profile->elapsed_sec = number(reader, root, "elapsed_time_sec");
	profile->start_epoch_sec = number(reader, root, "start_time_absolute");
	profile->start_monotonic_sec = number(reader, root, "start_time_perf");
	profile->peak_python_fraction = number(reader, root, "max_footprint_python_fraction");
	profile->peak_file = optional_string(root, "max_footprint_fname");
	if (profile->peak_file)
		profile->peak_line = (uint64_t)number(reader, root, "max_footprint_lineno");
	read_points(reader, root, "samples", profile->footprint);

	const struct node *files = member(reader, root, "files", JSON_OBJECT);
	for (size_t i = 0; i < node_count(files); i++) {
		const struct node *file = node_at(files, i);
		read_file(reader, file->key, file);
	}
	profile_sort_leaks(profile);
}

static struct profile *read_tree(const struct node *root, const char *path, GError **error)
{
	const struct node *ours = node_member(root, "scalene_bpf");
	const struct node *stated = node_member(ours, "format");
	double format = node_is(stated, JSON_REAL) ? stated->number : 0;
	if (format < 1) {
		fail(error,
		     "%s is not a scalene-bpf profile: it has no \"scalene_bpf\" object with a "
		     "format number; record one with scalene-bpf -- python3 SCRIPT",
		     path);
		return NULL;
	}
	if (format > PROFILE_FORMAT) {
		fail(error,
		     "%s has format %g, and this release reads up to %d; upgrade scalene-bpf", path,
		     format, PROFILE_FORMAT);
		return NULL;
	}

	g_autoptr(GHashTable) metrics = g_hash_table_new(g_str_hash, g_str_equal);
	for (int metric = 0; metric < METRICS; metric++)
		g_hash_table_insert(metrics, (void *)metric_names[metric],
				    (void *)&metric_names[metric]);
	struct reader reader = { .profile = profile_create(), .metrics = metrics };
	read_profile(&reader, root, ours);
	if (!reader.faulty_field)
		return reader.profile;
	fail(error, "%s is damaged: a \"%s\" field is missing or invalid; copy or record it again",
	     path, reader.faulty_field);
	profile_destroy(reader.profile);
	return NULL;
}

struct profile *profile_load(const char *path, GError **error)
{
	struct tree tree;
	struct profile *profile =
		tree_parse(&tree, path, error) ? read_tree(&tree.root, path, error) : NULL;
	tree_clear(&tree);
	return profile;
}
