#include "profile/json/read.h"

#include "profile/json/heap_object.h"
#include "profile/json/incidents.h"
#include "profile/json/own_object.h"
#include "profile/json/read_files.h"
#include "profile/json/read_stacks.h"

/* Format 1 says these things only in its notes, always in these words. */
#define FORMAT_1_COUNT_NOTE "This profile sums "
#define FORMAT_1_DIFFERENCE_NOTE "The summed profiles differ in "

static void take_import(struct reader *reader, json_t *object)
{
	struct import import = { field_string(reader, object, "module"),
				 field_number(reader, object, "total_sec"),
				 field_number(reader, object, "self_sec") };
	g_array_append_val(reader->profile->imports, import);
}

/* runs_of() checks them, since only diff and merge need them. */
static void take_run(struct reader *reader, json_t *run)
{
	if (!reader->profile->runs)
		reader->profile->runs = json_array();
	json_array_append(reader->profile->runs, run);
}

static void drop(struct reader *reader, json_t *element)
{
}

static const struct long_member own_members[] = {
	{ "processes", .take_element = take_process },
	{ "threads", .take_element = take_thread },
	{ "frames", .take_element = take_frame },
	{ "stacks", .take_element = take_stack },
	{ "imports", .take_element = take_import },
	{ "runs", .take_element = take_run },
	{ "stalls", .take_element = take_stall },
	{ "operations", .take_element = take_operation },
	{ "files", .read_value = read_sparse_files },
	{ 0 },
};

static const struct long_member scalene_members[] = {
	{ "files", .read_value = read_scalene_files },
	{ "stacks", .take_element = drop },
	{ "combined_stacks", .take_element = drop },
	{ "combined_stacks_timeline", .take_element = drop },
	{ "memory_stacks", .take_element = drop },
	{ 0 },
};

static void read_marks(struct reader *reader, const json_t *object, const char *key, bool *marks)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	field_strings(reader, object, key, names);
	for (int metric = 0; metric < METRICS; metric++)
		marks[metric] = g_ptr_array_find_with_equal_func(names, metric_table[metric].name,
								 g_str_equal, NULL);
}

static void read_trust(struct reader *reader, const json_t *object)
{
	struct trust *trust = &reader->profile->trust;
	trust->samples = (uint64_t)field_number(reader, object, "samples");
	trust->copy_threshold_bytes =
		(uint64_t)field_number(reader, object, "copy_threshold_bytes");
	trust->from_user_space = field_flag(object, "from_user_space");
	trust->gpu_is_device_wide = field_flag(object, "gpu_device_wide");
	trust->scope_widened = field_flag(object, "scope_widened");
	const json_t *coverage = field_of_type(reader, object, "coverage", JSON_OBJECT);
	trust->allocation_coverage = field_number(reader, coverage, "allocations");
	trust->copy_coverage = field_number(reader, coverage, "copies");
	const json_t *costs = json_object_get(object, "cost_sec");
	for (int cost = 0; costs && cost < COSTS; cost++)
		trust->cost_sec[cost] = field_number(reader, costs, cost_names[cost]);
	read_marks(reader, object, "estimates", trust->is_estimate);
	read_marks(reader, object, "lower_bounds", trust->is_lower_bound);
	trust->gc_source = field_optional_string(object, "gc_source");
	trust->import_source = field_optional_string(object, "import_source");
	field_strings(reader, object, "notes", trust->notes);
	trust->count_note = field_optional_string(object, "count_note");
	if (json_object_get(object, "differences"))
		field_strings(reader, object, "differences", trust->differences);

	json_t *lost = field_of_type(reader, object, "lost", JSON_OBJECT);
	const char *cause = NULL;
	const json_t *count = NULL;
	json_object_foreach (lost, cause, count)
		profile_add_loss(reader->profile, cause,
				 (uint64_t)checked_number(reader, count, "lost"));
}

static void read_environment(struct reader *reader, const json_t *object)
{
	reader->profile->environment = (struct environment){
		.profiler = field_optional_string(object, "profiler"),
		.python = field_optional_string(object, "python"),
		.kernel = field_optional_string(object, "kernel"),
		.machine = field_optional_string(object, "machine"),
		.cpu = field_optional_string(object, "cpu"),
		.git_commit = field_optional_string(object, "git_commit"),
		.cpu_count = (uint64_t)field_number(reader, object, "cpu_count"),
		.sampling_period_sec = field_number(reader, object, "sampling_period_sec"),
		.first_period_sec = json_number_value(json_object_get(object, "first_period_sec")),
	};
}

static void read_growth(struct reader *reader, const json_t *growth)
{
	reader->profile->growth.mb_per_sec = field_number(reader, growth, "velocity_mb_s");
	const json_t *candidates = field_of_type(reader, growth, "candidates", JSON_ARRAY);
	for (size_t i = 0; i < json_array_size(candidates); i++) {
		const json_t *object = json_array_get(candidates, i);
		struct frame place = { .file = field_string(reader, object, "file"),
				       .line = field_index(reader, object, "line") };
		g_array_append_val(reader->profile->growth.candidates, place);
	}
}

static void read_resident(struct reader *reader, const json_t *object)
{
	reader->profile->resident = (struct resident){
		.start_mb = field_number(reader, object, "start_mb"),
		.peak_mb = field_number(reader, object, "peak_mb"),
		.end_mb = field_number(reader, object, "end_mb"),
		.shared_mb = field_number(reader, object, "shared_mb"),
	};
}

static void read_installed(struct reader *reader, const json_t *object)
{
	struct installed_program read;
	installed_program_init(&read);
	field_strings(reader, object, "packages", read.packages);
	field_strings(reader, object, "launchers", read.launchers);
	read.is_hosted = field_flag(object, "hosted");
	installed_program_merge(&reader->profile->installed, &read);
	installed_program_clear(&read);
}

static void read_labels(struct profile *profile, json_t *object)
{
	for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
		const char *value = json_string_value(json_object_iter_value(at));
		if (value)
			g_ptr_array_add(profile->labels,
					g_strdup_printf("%s=%s", json_object_iter_key(at), value));
	}
}

/* What "scalene_bpf" has in every format, but for the elements of its long members. */
static void read_own_fields(struct reader *reader, json_t *ours)
{
	static const char *const arrays[] = { "imports", "processes", "threads", "frames",
					      "stacks" };
	struct profile *profile = reader->profile;
	g_autofree char *mode = field_string(reader, ours, "mode");
	profile->attached = strcmp(mode, "attach") == 0;
	field_strings(reader, ours, "command", profile->command);
	read_environment(reader, field_of_type(reader, ours, "environment", JSON_OBJECT));
	read_trust(reader, field_of_type(reader, ours, "trust", JSON_OBJECT));
	field_figures(reader, field_of_type(reader, ours, "totals", JSON_OBJECT), &profile->totals);
	field_figures(reader, field_of_type(reader, ours, "outside", JSON_OBJECT),
		      &profile->outside);
	read_growth(reader, field_of_type(reader, ours, "growth", JSON_OBJECT));
	for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
		field_of_type(reader, ours, arrays[i], JSON_ARRAY);
	if (json_object_get(ours, "unattributed"))
		field_figures(reader, field_of_type(reader, ours, "unattributed", JSON_OBJECT),
			      &profile->unattributed);
	read_labels(profile, json_object_get(ours, "labels"));
	if (json_object_get(ours, "installed"))
		read_installed(reader, field_of_type(reader, ours, "installed", JSON_OBJECT));
	if (json_object_get(ours, "resident"))
		read_resident(reader, field_of_type(reader, ours, "resident", JSON_OBJECT));
	if (json_object_get(ours, "heap"))
		profile->heap = read_heap(reader, field_of_type(reader, ours, "heap", JSON_OBJECT));
	profile->is_heap_only = profile->heap && field_flag(ours, "heap_only");
	if (json_object_get(ours, "stalls"))
		field_of_type(reader, ours, "stalls", JSON_ARRAY);
	profile->termination = field_termination(reader, ours);
	if (json_object_get(ours, "slice_sec"))
		profile->slice_sec = field_number(reader, ours, "slice_sec");
	if (!profile->runs)
		profile->runs = json_incref(json_object_get(ours, "runs"));
}

/* The fields that format 1 has at the top level only, and format 2 in "scalene_bpf" too. */
static void read_header(struct reader *reader, const json_t *object)
{
	struct profile *profile = reader->profile;
	profile->program = field_string(reader, object, "program");
	if (!profile->program[0])
		g_clear_pointer(&profile->program, g_free);
	profile->has_memory = field_flag(object, "memory");
	profile->has_gpu = field_flag(object, "gpu");
	profile->elapsed_sec = field_number(reader, object, "elapsed_time_sec");
	profile->start_epoch_sec = field_number(reader, object, "start_time_absolute");
	profile->start_monotonic_sec = field_number(reader, object, "start_time_perf");
	profile->peak_python_fraction =
		field_number(reader, object, "max_footprint_python_fraction");
	profile->peak_file = field_optional_string(object, "max_footprint_fname");
	if (profile->peak_file)
		profile->peak_line = (uint64_t)field_number(reader, object, "max_footprint_lineno");
	field_points(reader, object, "samples", profile->footprint);
	field_of_type(reader, object, "files", JSON_ARRAY);
}

/* Needs the header. The first releases did not name the source. */
static void read_allocation_source(struct profile *profile, const json_t *trust)
{
	if (profile->has_memory)
		profile->trust.allocation_source = allocation_source_named(
			json_string_value(json_object_get(trust, "allocation_source")),
			allocation_source_by_coverage(profile->trust.allocation_coverage));
}

static void interpret_format_1_notes(struct trust *trust)
{
	for (guint i = 0; i < trust->notes->len; i++) {
		const char *note = trust->notes->pdata[i];
		if (g_str_has_prefix(note, FORMAT_1_COUNT_NOTE) && !trust->count_note)
			trust->count_note = g_strdup(note);
		if (g_str_has_prefix(note, FORMAT_1_DIFFERENCE_NOTE) &&
		    g_str_has_suffix(note, ".")) {
			const char *rest = note + strlen(FORMAT_1_DIFFERENCE_NOTE);
			g_ptr_array_add(trust->differences, g_strndup(rest, strlen(rest) - 1));
		}
	}
}

/* `scalene` has read the members beside "scalene_bpf". */
static void adopt_format_1(struct reader *reader, const struct reader *scalene, const json_t *root)
{
	struct profile *profile = reader->profile;
	reader_require(reader, !scalene->faulty_field, scalene->faulty_field);
	g_ptr_array_unref(profile->files);
	g_array_unref(profile->leaks);
	profile->files = g_ptr_array_ref(scalene->profile->files);
	profile->leaks = g_array_ref(scalene->profile->leaks);
	profile->bare_for_scalene = !json_object_get(root, "combined_stacks");
	interpret_format_1_notes(&profile->trust);
}

static double format_of(const json_t *root)
{
	return json_number_value(json_object_get(json_object_get(root, "scalene_bpf"), "format"));
}

/*
 * Stops after "scalene_bpf" if that has everything. A tool that sorts keys puts it after Scalene's
 * members, which then were read in vain: they go to a profile of their own.
 */
static json_t *read_root(struct reader *reader, struct reader *scalene)
{
	struct input *input = reader->input;
	json_t *root = json_object();
	if (!input_enter_object(input)) {
		json_decref(input_value(input));
		return root;
	}
	for (;;) {
		json_auto_t *name = input_next_key(input);
		const char *key = json_string_value(name);
		if (!key)
			break;
		if (strcmp(key, "scalene_bpf") != 0) {
			input_check_size(input);
			read_member(scalene, scalene_members, key, root);
			continue;
		}
		json_object_set_new(root, key, read_object(reader, own_members));
		if (format_of(root) > 1)
			return root;
	}
	input_check_end(input);
	return root;
}

static bool finish(struct reader *reader, const struct reader *scalene, const json_t *root,
		   const char *path, GError **error)
{
	double format = format_of(root);
	if (format < 1)
		return fail(
			error,
			"%s is not a scalene-bpf profile: it has no \"scalene_bpf\" object with "
			"a format number; record one with scalene-bpf -- python3 SCRIPT",
			path);
	if (format > PROFILE_FORMAT)
		return fail(
			error,
			"%s has format %g, and this release reads up to %d; upgrade scalene-bpf",
			path, format, PROFILE_FORMAT);

	json_t *ours = json_object_get(root, "scalene_bpf");
	read_own_fields(reader, ours);
	reader->profile->bare_for_scalene = field_flag(ours, "bare_for_scalene");
	if (format == 1)
		adopt_format_1(reader, scalene, root);
	read_header(reader, format == 1 ? root : ours);
	read_allocation_source(reader->profile, json_object_get(ours, "trust"));
	date_sparse_rows(reader);
	check_indexes(reader);
	profile_sort_leaks(reader->profile);
	return !reader->faulty_field ||
	       fail(error,
		    "%s is damaged: a \"%s\" field is missing or invalid; copy or record it again",
		    path, reader->faulty_field);
}

struct profile *profile_load(const char *path, GError **error)
{
	struct input *input = input_open(path);
	struct reader reader = { .input = input, .profile = profile_create() };
	struct reader scalene = { .input = input, .profile = profile_create() };
	json_auto_t *root = read_root(&reader, &scalene);
	if (!input_close(input, error) || !finish(&reader, &scalene, root, path, error))
		g_clear_pointer(&reader.profile, profile_destroy);
	profile_destroy(scalene.profile);
	return reader.profile;
}
