#include <errno.h>
#include <jansson.h>
#include <sys/stat.h>

#include "profile/json.h"

/* Far above any real figure, and low enough that sums and conversions to integers are safe. */
#define MAX_FIGURE 1e18

/* The first fault is kept and reading goes on with zeros, so that no caller has to check. */
struct reader {
	struct profile *profile;
	const char *faulty_field;
};

static void require(struct reader *reader, bool holds, const char *field)
{
	if (!holds && !reader->faulty_field)
		reader->faulty_field = field;
}

static json_t *member(struct reader *reader, const json_t *object, const char *key, json_type type)
{
	json_t *value = json_object_get(object, key);
	bool fits = value && json_typeof(value) == type;
	require(reader, fits, key);
	return fits ? value : NULL;
}

static double checked_number(struct reader *reader, const json_t *value, const char *field,
			     double limit)
{
	double number = json_number_value(value);
	bool fits = json_is_number(value) && number >= 0 && number <= limit;
	require(reader, fits, field);
	return fits ? number : 0;
}

static double number(struct reader *reader, const json_t *object, const char *key)
{
	return checked_number(reader, json_object_get(object, key), key, MAX_FIGURE);
}

static uint32_t number_below(struct reader *reader, const json_t *object, const char *key,
			     double bound)
{
	return (uint32_t)checked_number(reader, json_object_get(object, key), key, bound - 1);
}

static char *string(struct reader *reader, const json_t *object, const char *key)
{
	const json_t *value = member(reader, object, key, JSON_STRING);
	return g_strdup(value ? json_string_value(value) : "");
}

static char *optional_string(const json_t *object, const char *key)
{
	return g_strdup(json_string_value(json_object_get(object, key)));
}

static void read_strings(struct reader *reader, const json_t *object, const char *key,
			 GPtrArray *strings)
{
	const json_t *array = member(reader, object, key, JSON_ARRAY);
	for (size_t i = 0; i < json_array_size(array); i++) {
		const char *text = json_string_value(json_array_get(array, i));
		require(reader, text != NULL, key);
		g_ptr_array_add(strings, g_strdup(text ? text : ""));
	}
}

/* A metric that is absent is zero: stacks leave zeros out, and later releases add metrics. */
static bool read_figures(struct reader *reader, const json_t *object, struct figures *figures)
{
	bool any = false;
	for (int metric = 0; metric < METRICS; metric++) {
		const json_t *value = json_object_get(object, metric_names[metric]);
		if (value)
			figures->of[metric] =
				checked_number(reader, value, metric_names[metric], MAX_FIGURE);
		any |= figures->of[metric] > 0;
	}
	return any;
}

static void read_points(struct reader *reader, const json_t *object, const char *key,
			GArray *points)
{
	const json_t *array = member(reader, object, key, JSON_ARRAY);
	for (size_t i = 0; i < json_array_size(array); i++) {
		const json_t *pair = json_array_get(array, i);
		struct point point = {
			(int64_t)checked_number(reader, json_array_get(pair, 0), key, MAX_FIGURE),
			checked_number(reader, json_array_get(pair, 1), key, MAX_FIGURE),
		};
		g_array_append_val(points, point);
	}
}

static GArray *read_native_leaves(struct reader *reader, const json_t *array)
{
	GArray *leaves = json_array_size(array) ? native_leaves_create() : NULL;
	for (size_t i = 0; i < json_array_size(array); i++) {
		const json_t *object = json_array_get(array, i);
		struct native_leaf leaf = { string(reader, object, "module"),
					    string(reader, object, "function"),
					    number(reader, object, "seconds") };
		g_array_append_val(leaves, leaf);
	}
	return leaves;
}

static void add_row(struct reader *reader, const json_t *object, struct row row, GArray *rows)
{
	row.native_leaves = read_native_leaves(reader, json_object_get(object, "native_leaves"));
	if (json_array_size(json_object_get(object, "held_samples"))) {
		row.held = g_array_new(FALSE, FALSE, sizeof(struct point));
		read_points(reader, object, "held_samples", row.held);
	}
	if (json_array_size(json_object_get(object, "async_task_names"))) {
		row.task_names = g_ptr_array_new_with_free_func(g_free);
		read_strings(reader, object, "async_task_names", row.task_names);
	}
	g_array_append_val(rows, row);
}

static GArray *read_frame_indexes(struct reader *reader, const json_t *object)
{
	GArray *frames = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	const json_t *indexes = member(reader, object, "frames", JSON_ARRAY);
	for (size_t at = 0; at < json_array_size(indexes); at++) {
		uint32_t index =
			(uint32_t)checked_number(reader, json_array_get(indexes, at), "frames",
						 reader->profile->frames->len - 1.0);
		g_array_append_val(frames, index);
	}
	return frames;
}

static void read_leaks(struct reader *reader, const char *path, json_t *leaks)
{
	const char *key = NULL;
	json_t *object = NULL;
	json_object_foreach (leaks, key, object) {
		guint64 line = 0;
		require(reader,
			g_ascii_string_to_unsigned(key, 10, 1, MAX_SOURCE_LINES, &line, NULL),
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

static void read_file(struct reader *reader, const char *path, const json_t *object)
{
	struct source_file *file = profile_add_file(reader->profile, path);
	file->warning = optional_string(object, "source_warning");
	read_leaks(reader, path, member(reader, object, "leaks", JSON_OBJECT));

	const json_t *lines = member(reader, object, "lines", JSON_ARRAY);
	require(reader, json_array_size(lines) <= MAX_SOURCE_LINES, "lines");
	for (uint32_t i = 0; i < json_array_size(lines) && !reader->faulty_field; i++) {
		const json_t *line = json_array_get(lines, i);
		struct row row = { .line = i + 1 };
		require(reader, number(reader, line, "lineno") == row.line, "lineno");
		g_ptr_array_add(file->text, string(reader, line, "line"));
		if (read_figures(reader, line, &row.figures))
			add_row(reader, line, row, file->lines);
	}

	const json_t *functions = member(reader, object, "functions", JSON_ARRAY);
	for (size_t i = 0; i < json_array_size(functions); i++) {
		const json_t *function = json_array_get(functions, i);
		struct row row = { .line = number_below(reader, function, "lineno",
							file->text->len + 1),
				   .name = string(reader, function, "line") };
		require(reader, row.line >= 1, "lineno");
		read_figures(reader, function, &row.figures);
		add_row(reader, function, row, file->functions);
	}
}

static void read_marks(struct reader *reader, const json_t *object, const char *key, bool *marks)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	read_strings(reader, object, key, names);
	for (int metric = 0; metric < METRICS; metric++)
		marks[metric] = g_ptr_array_find_with_equal_func(names, metric_names[metric],
								 g_str_equal, NULL);
}

static void read_trust(struct reader *reader, const json_t *object)
{
	struct trust *trust = &reader->profile->trust;
	trust->samples = (uint64_t)number(reader, object, "samples");
	trust->copy_threshold_bytes = (uint64_t)number(reader, object, "copy_threshold_bytes");
	trust->from_user_space = json_is_true(json_object_get(object, "from_user_space"));
	trust->gpu_is_device_wide = json_is_true(json_object_get(object, "gpu_device_wide"));
	trust->scope_widened = json_is_true(json_object_get(object, "scope_widened"));
	const json_t *coverage = member(reader, object, "coverage", JSON_OBJECT);
	trust->allocation_coverage = number(reader, coverage, "allocations");
	trust->copy_coverage = number(reader, coverage, "copies");
	read_marks(reader, object, "estimates", trust->is_estimate);
	read_marks(reader, object, "lower_bounds", trust->is_lower_bound);
	trust->gc_source = optional_string(object, "gc_source");
	trust->import_source = optional_string(object, "import_source");
	read_strings(reader, object, "notes", trust->notes);

	json_t *lost = member(reader, object, "lost", JSON_OBJECT);
	const char *cause = NULL;
	json_t *count = NULL;
	json_object_foreach (lost, cause, count)
		profile_add_loss(reader->profile, cause,
				 (uint64_t)checked_number(reader, count, "lost", MAX_FIGURE));
}

static void read_environment(struct reader *reader, const json_t *object)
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

static void read_timeline(struct reader *reader, const json_t *object, size_t stacks,
			  struct task *thread)
{
	const json_t *slices = json_object_get(object, "slices");
	if (!slices)
		return;
	thread->first_slice = number_below(reader, object, "first_slice", INT32_MAX);
	thread->slices = g_array_new(FALSE, FALSE, sizeof(struct time_slice));
	for (size_t i = 0; i < json_array_size(slices); i++) {
		const json_t *values = json_array_get(slices, i);
		const json_t *stack = json_array_get(values, ACTIVITIES);
		struct time_slice slice = { .stack = -1 };
		for (int activity = 0; activity < ACTIVITIES; activity++)
			slice.seconds[activity] = (float)checked_number(
				reader, json_array_get(values, activity), "slices", MAX_FIGURE);
		if (!json_is_null(stack))
			slice.stack = (int32_t)checked_number(reader, stack, "slices",
							      (double)stacks - 1);
		g_array_append_val(thread->slices, slice);
	}
}

static void read_tasks(struct reader *reader, const json_t *ours)
{
	struct profile *profile = reader->profile;
	const json_t *processes = member(reader, ours, "processes", JSON_ARRAY);
	for (size_t i = 0; i < json_array_size(processes); i++) {
		const json_t *object = json_array_get(processes, i);
		struct task task = { .id = number_below(reader, object, "pid", UINT32_MAX),
				     .name = string(reader, object, "command") };
		read_figures(reader, object, &task.figures);
		g_array_append_val(profile->processes, task);
	}
	const json_t *threads = member(reader, ours, "threads", JSON_ARRAY);
	for (size_t i = 0; i < json_array_size(threads); i++) {
		const json_t *object = json_array_get(threads, i);
		struct task task = {
			.id = number_below(reader, object, "tid", UINT32_MAX),
			.process = number_below(reader, object, "process", profile->processes->len),
			.name = string(reader, object, "name"),
		};
		read_figures(reader, object, &task.figures);
		read_timeline(reader, object, json_array_size(json_object_get(ours, "stacks")),
			      &task);
		g_array_append_val(profile->threads, task);
	}
	if (json_object_get(ours, "slice_sec"))
		profile->slice_sec = number(reader, ours, "slice_sec");
}

static void read_stacks(struct reader *reader, const json_t *ours)
{
	struct profile *profile = reader->profile;
	const json_t *frames = member(reader, ours, "frames", JSON_ARRAY);
	for (size_t i = 0; i < json_array_size(frames); i++) {
		const json_t *object = json_array_get(frames, i);
		struct frame frame = { .file = string(reader, object, "file"),
				       .function = string(reader, object, "function"),
				       .line = number_below(reader, object, "line",
							    UINT32_MAX + 1.0),
				       .native = json_is_true(json_object_get(object, "native")) };
		if (frame.native)
			frame.offset = (uint64_t)number(reader, object, "offset");
		g_array_append_val(profile->frames, frame);
	}
	const json_t *stacks = member(reader, ours, "stacks", JSON_ARRAY);
	for (size_t i = 0; i < json_array_size(stacks); i++) {
		const json_t *object = json_array_get(stacks, i);
		struct stack stack = {
			.thread = number_below(reader, object, "thread", profile->threads->len),
			.frames = read_frame_indexes(reader, object),
		};
		read_figures(reader, object, &stack.figures);
		g_array_append_val(profile->stacks, stack);
	}
}

static void read_causes(struct reader *reader, const json_t *ours)
{
	struct profile *profile = reader->profile;
	const json_t *growth = member(reader, ours, "growth", JSON_OBJECT);
	profile->growth.mb_per_sec = number(reader, growth, "velocity_mb_s");
	const json_t *candidates = member(reader, growth, "candidates", JSON_ARRAY);
	for (size_t i = 0; i < json_array_size(candidates); i++) {
		const json_t *object = json_array_get(candidates, i);
		struct frame place = { .file = string(reader, object, "file"),
				       .line = number_below(reader, object, "line", UINT32_MAX) };
		g_array_append_val(profile->growth.candidates, place);
	}
	const json_t *imports = member(reader, ours, "imports", JSON_ARRAY);
	for (size_t i = 0; i < json_array_size(imports); i++) {
		const json_t *object = json_array_get(imports, i);
		struct import import = { string(reader, object, "module"),
					 number(reader, object, "total_sec"),
					 number(reader, object, "self_sec") };
		g_array_append_val(profile->imports, import);
	}
}

static void read_profile(struct reader *reader, const json_t *root, const json_t *ours)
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
	profile->has_memory = json_is_true(json_object_get(root, "memory"));
	profile->has_gpu = json_is_true(json_object_get(root, "gpu"));
	profile->runs = json_incref(json_object_get(ours, "runs"));
	profile->elapsed_sec = number(reader, root, "elapsed_time_sec");
	profile->start_epoch_sec = number(reader, root, "start_time_absolute");
	profile->start_monotonic_sec = number(reader, root, "start_time_perf");
	profile->peak_python_fraction = number(reader, root, "max_footprint_python_fraction");
	profile->peak_file = optional_string(root, "max_footprint_fname");
	if (profile->peak_file)
		profile->peak_line = (uint64_t)number(reader, root, "max_footprint_lineno");
	read_points(reader, root, "samples", profile->footprint);

	json_t *files = member(reader, root, "files", JSON_OBJECT);
	const char *path = NULL;
	json_t *file = NULL;
	json_object_foreach (files, path, file)
		read_file(reader, path, file);
	profile_sort_leaks(profile);
}

struct input {
	FILE *stream;
	int64_t bytes;
	int failure; /* an errno */
};

static size_t read_input(void *buffer, size_t size, void *context)
{
	struct input *input = context;
	size_t got = fread(buffer, 1, size, input->stream);
	input->bytes += (int64_t)got;
	if (ferror(input->stream) || input->bytes > MAX_PROFILE_BYTES)
		input->failure = ferror(input->stream) ? errno : EFBIG;
	return input->failure ? (size_t)-1 : got;
}

static json_t *parse_file(const char *path, GError **error)
{
	struct input input = { .stream = fopen(path, "re") };
	struct stat status;
	json_error_t fault = { 0 };
	json_t *root = NULL;
	if (!input.stream)
		input.failure = errno;
	else if (fstat(fileno(input.stream), &status) == 0 && status.st_size > MAX_PROFILE_BYTES)
		input.failure = EFBIG;
	else
		root = json_load_callback(read_input, &input, JSON_DECODE_ANY, &fault);
	if (input.stream)
		fclose(input.stream);
	if (root)
		return root;

	if (input.failure == EFBIG)
		fail(error, "%s is larger than 2 GB, the limit for a profile", path);
	else if (input.failure)
		fail(error, "cannot read %s: %s; name a profile saved by scalene-bpf", path,
		     g_strerror(input.failure));
	else if (json_error_code(&fault) == json_error_premature_end_of_input)
		fail(error,
		     "%s is truncated: it ends before its JSON does; copy or record it again",
		     path);
	else
		fail(error,
		     "%s is not valid JSON (line %d: %s); name a profile saved by scalene-bpf",
		     path, fault.line, fault.text);
	return NULL;
}

struct profile *profile_load(const char *path, GError **error)
{
	json_auto_t *root = parse_file(path, error);
	if (!root)
		return NULL;
	const json_t *ours = json_object_get(root, "scalene_bpf");
	json_int_t format = json_integer_value(json_object_get(ours, "format"));
	if (format < 1) {
		fail(error,
		     "%s is not a scalene-bpf profile: it has no \"scalene_bpf\" object with a "
		     "format number; record one with scalene-bpf -- python3 SCRIPT",
		     path);
		return NULL;
	}
	if (format > PROFILE_FORMAT) {
		fail(error,
		     "%s has format %lld, and this release reads up to %d; upgrade scalene-bpf",
		     path, format, PROFILE_FORMAT);
		return NULL;
	}

	struct reader reader = { .profile = profile_create() };
	read_profile(&reader, root, ours);
	if (!reader.faulty_field)
		return reader.profile;
	fail(error, "%s is damaged: a \"%s\" field is missing or invalid; copy or record it again",
	     path, reader.faulty_field);
	profile_destroy(reader.profile);
	return NULL;
}
