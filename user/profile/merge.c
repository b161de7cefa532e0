/* The merger itself, and all that describes a profile as a whole. */
#include <math.h>

#include "profile/json.h"
#include "profile/merge_parts.h"
#include "profile/runs.h"

/* Begins the notes that count the inputs, which a later merge replaces. */
#define SUM_NOTE "This profile sums "

bool same_strings(const GPtrArray *first, const GPtrArray *second)
{
	bool same = first->len == second->len;
	for (guint i = 0; same && i < first->len; i++)
		same = strcmp(first->pdata[i], second->pdata[i]) == 0;
	return same;
}

void *merger_place(struct merger *merger, GArray *array, char *key, guint *index)
{
	guint place = GPOINTER_TO_UINT(g_hash_table_lookup(merger->places, key));
	if (place) {
		g_free(key);
	} else {
		place = g_array_set_size(array, array->len + 1)->len;
		g_hash_table_insert(merger->places, key, GUINT_TO_POINTER(place));
	}
	if (index)
		*index = place - 1;
	return array->data + (size_t)(place - 1) * g_array_get_element_size(array);
}

const char *merger_path(const struct merger *merger, const char *path)
{
	const char *known = g_hash_table_lookup(merger->paths, path);
	return known ? known : path;
}

void merger_add_figures(struct figures *sum, const struct figures *more, double seconds)
{
	struct figures part = *more;
	part.of[PEAK_MB] = MAX(part.of[PEAK_MB] - sum->of[PEAK_MB], 0);
	part.of[AVERAGE_MB] *= seconds;
	figures_add(sum, &part);
}

void merger_settle_figures(struct figures *figures, double seconds)
{
	double *of = figures->of;
	of[AVERAGE_MB] = seconds > 0 ? MIN(of[AVERAGE_MB] / seconds, of[PEAK_MB]) : 0;
}

static GHashTable *string_table(GDestroyNotify free_value)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_value);
}

struct merger *merger_create(enum merge_kind kind)
{
	struct merger *merger = g_new(struct merger, 1);
	*merger = (struct merger){
		.kind = kind,
		.sum = profile_create(),
		.stretches = g_array_new(FALSE, FALSE, sizeof(struct stretch)),
		.runs = runs_create(),
		.places = string_table(NULL),
		.paths = string_table(NULL),
		.timelines = string_table((GDestroyNotify)g_array_unref),
		.activities =
			g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
	};
	return merger;
}

void merger_destroy(struct merger *merger)
{
	profile_destroy(merger->sum);
	g_array_unref(merger->stretches);
	g_clear_pointer(&merger->runs, g_array_unref);
	GHashTable *tables[] = { merger->places, merger->paths, merger->timelines,
				 merger->activities };
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		g_hash_table_unref(tables[i]);
	g_free(merger);
}

static void note_difference(GPtrArray *found, const char *what, const char *a, const char *b)
{
	if (a && b && strcmp(a, b) != 0)
		g_ptr_array_add(found, g_strdup_printf("%s: %s and %s", what, a, b));
}

GPtrArray *environment_differences(const struct environment *first,
				   const struct environment *second)
{
	GPtrArray *found = g_ptr_array_new_with_free_func(g_free);
	note_difference(found, "Python", first->python, second->python);
	note_difference(found, "kernel", first->kernel, second->kernel);
	note_difference(found, "architecture", first->machine, second->machine);
	note_difference(found, "CPU", first->cpu, second->cpu);
	note_difference(found, "profiler", first->profiler, second->profiler);
	if (first->cpu_count != second->cpu_count)
		g_ptr_array_add(found, g_strdup_printf("number of CPUs: %" G_GUINT64_FORMAT
						       " and %" G_GUINT64_FORMAT,
						       first->cpu_count, second->cpu_count));
	/* Without BPF the period is measured, and varies with the load. */
	if (fabs(log2(first->sampling_period_sec / second->sampling_period_sec)) > 0.9)
		g_ptr_array_add(found, g_strdup_printf("sampling period: %.2g ms and %.2g ms",
						       1000 * first->sampling_period_sec,
						       1000 * second->sampling_period_sec));
	return found;
}

static void describe_as(struct profile *sum, const struct profile *first)
{
	const struct environment *from = &first->environment;
	sum->environment =
		(struct environment){ g_strdup(from->profiler), g_strdup(from->python),
				      g_strdup(from->kernel),   g_strdup(from->machine),
				      g_strdup(from->cpu),      g_strdup(from->git_commit),
				      from->cpu_count,          from->sampling_period_sec };
	for (guint i = 0; i < first->command->len; i++)
		g_ptr_array_add(sum->command, g_strdup(first->command->pdata[i]));
	sum->program = g_strdup(first->program);
	sum->attached = first->attached;
	sum->has_memory = first->has_memory;
	sum->start_epoch_sec = first->start_epoch_sec;
	sum->start_monotonic_sec = first->start_monotonic_sec;
	sum->trust.from_user_space = first->trust.from_user_space;
}

static void add_environment(struct merger *merger, const struct profile *input)
{
	struct profile *sum = merger->sum;
	g_autoptr(GPtrArray) differences =
		environment_differences(&sum->environment, &input->environment);
	note_difference(differences, "git commit", sum->environment.git_commit,
			input->environment.git_commit);
	for (guint i = 0; i < differences->len; i++)
		profile_add_note(sum, MERGE_DIFFERENCE_NOTE "%s.", (char *)differences->pdata[i]);
	if (input->trust.from_user_space != sum->trust.from_user_space)
		profile_add_note(sum, MERGE_DIFFERENCE_NOTE "whether they were recorded with BPF.");
	merger->memory_differs |= input->has_memory != sum->has_memory;
	sum->trust.from_user_space &= input->trust.from_user_space;
	sum->attached |= input->attached;
	sum->has_memory |= input->has_memory;
	sum->has_gpu |= input->has_gpu;
	if (input->start_epoch_sec < sum->start_epoch_sec) {
		sum->start_epoch_sec = input->start_epoch_sec;
		sum->start_monotonic_sec = input->start_monotonic_sec;
	}
}

static void add_source(char **sum, const char *more, const char *mixed)
{
	if (!more || g_strcmp0(*sum, more) == 0)
		return;
	const char *source = *sum ? mixed : more;
	g_free(*sum);
	*sum = g_strdup(source);
}

static void add_trust(struct merger *merger, const struct profile *input)
{
	struct trust *sum = &merger->sum->trust;
	const struct trust *more = &input->trust;
	sum->samples += more->samples;
	sum->allocation_coverage += more->allocation_coverage * input->elapsed_sec;
	sum->copy_coverage += more->copy_coverage * input->elapsed_sec;
	sum->copy_threshold_bytes = MAX(sum->copy_threshold_bytes, more->copy_threshold_bytes);
	sum->scope_widened |= more->scope_widened;
	sum->gpu_is_device_wide |= more->gpu_is_device_wide;
	add_source(&sum->gc_source, more->gc_source, "usdt and state");
	add_source(&sum->import_source, more->import_source, "stacks");
	for (int metric = 0; metric < METRICS; metric++) {
		sum->is_estimate[metric] |= more->is_estimate[metric];
		sum->is_lower_bound[metric] |= more->is_lower_bound[metric];
	}
	for (guint i = 0; i < more->losses->len; i++) {
		const struct loss *loss = &g_array_index(more->losses, struct loss, i);
		struct loss *total = merger_place(merger, sum->losses,
						  g_strconcat("loss ", loss->cause, NULL), NULL);
		total->cause = total->cause ? total->cause : g_strdup(loss->cause);
		total->count += loss->count;
	}
}

/* The notes of an input that was off throughout hold only if every input was. */
static void add_notes(struct merger *merger, const struct profile *input)
{
	const GPtrArray *notes = input->trust.notes;
	if (merger->input_sec <= 0)
		g_ptr_array_set_size(merger->sum->trust.notes, 0);
	else if (input->elapsed_sec <= 0)
		return;
	for (guint i = 0; i < notes->len; i++)
		if (!g_str_has_prefix(notes->pdata[i], SUM_NOTE))
			profile_add_note(merger->sum, "%s", (char *)notes->pdata[i]);
}

static void add_causes(struct merger *merger, const struct profile *input)
{
	struct profile *sum = merger->sum;
	for (guint i = 0; i < input->imports->len; i++) {
		const struct import *import = &g_array_index(input->imports, struct import, i);
		struct import *total = merger_place(
			merger, sum->imports, g_strconcat("import ", import->module, NULL), NULL);
		total->module = total->module ? total->module : g_strdup(import->module);
		total->total_sec += import->total_sec;
		total->self_sec += import->self_sec;
	}
	if (input->growth.mb_per_sec <= sum->growth.mb_per_sec)
		return;
	sum->growth.mb_per_sec = input->growth.mb_per_sec;
	g_array_set_size(sum->growth.candidates, 0);
	for (guint i = 0; i < input->growth.candidates->len; i++) {
		const struct frame *place =
			&g_array_index(input->growth.candidates, struct frame, i);
		struct frame copy = { .file = g_strdup(merger_path(merger, place->file)),
				      .line = place->line };
		g_array_append_val(sum->growth.candidates, copy);
	}
}

static void add_totals(struct merger *merger, const struct profile *input)
{
	struct profile *sum = merger->sum;
	if (input->totals.of[PEAK_MB] > sum->totals.of[PEAK_MB]) {
		g_free(sum->peak_file);
		sum->peak_file =
			input->peak_file ? g_strdup(merger_path(merger, input->peak_file)) : NULL;
		sum->peak_line = input->peak_line;
		sum->peak_python_fraction = input->peak_python_fraction;
	}
	merger_add_figures(&sum->totals, &input->totals, input->elapsed_sec);
	merger_add_figures(&sum->outside, &input->outside, input->elapsed_sec);
	merge_points(merger, "", input->footprint, input);

	struct stretch stretch = { .from_sec = input->start_epoch_sec,
				   .to_sec = input->start_epoch_sec + input->elapsed_sec };
	g_array_append_val(merger->stretches, stretch);
	merger->input_sec += input->elapsed_sec;
	merger->inputs++;
}

/* Moves the runs out of `runs`. */
static void add_runs(struct merger *merger, GArray *runs, int status)
{
	for (guint i = 0; i < runs->len; i++) {
		struct run *run = &g_array_index(runs, struct run, i);
		run->status = status ? status : run->status;
		for (guint at = 0; at < run->functions->len; at++) {
			char **file = &g_array_index(run->functions, struct run_function, at).file;
			g_autofree char *own = *file;
			*file = g_strdup(merger_path(merger, own));
		}
		g_array_append_val(merger->runs, *run);
		run->functions = NULL;
	}
}

bool merger_add(struct merger *merger, const struct profile *profile, int status, GError **error)
{
	/* Parts are runs too if each is the same command repeated. */
	bool is_repetition =
		merger->runs && profile->runs &&
		(!merger->inputs || same_strings(merger->sum->command, profile->command));
	g_autoptr(GArray) runs = NULL;
	if ((merger->kind == MERGE_RUNS || is_repetition) && !(runs = runs_of(profile, error)))
		return false;
	bool fits = runs && merger->runs && merger->runs->len + runs->len <= MAX_RUNS;
	if (merger->kind == MERGE_RUNS && !fits)
		return fail(error, "that makes over %d runs, which is the limit", MAX_RUNS);

	if (!merger->inputs)
		describe_as(merger->sum, profile);
	merge_files(merger, profile);
	merge_stacks(merger, profile);
	add_notes(merger, profile);
	add_environment(merger, profile);
	add_trust(merger, profile);
	add_causes(merger, profile);
	add_totals(merger, profile);
	if (fits)
		add_runs(merger, runs, status);
	else
		g_clear_pointer(&merger->runs, g_array_unref);
	return true;
}

static int slowest_first(const void *left, const void *right)
{
	return COMPARE(((const struct import *)right)->total_sec,
		       ((const struct import *)left)->total_sec);
}

static bool any_start_together(const GArray *sorted)
{
	for (guint i = 1; i < sorted->len; i++)
		if (g_array_index(sorted, struct stretch, i).from_sec ==
		    g_array_index(sorted, struct stretch, i - 1).from_sec)
			return true;
	return false;
}

static void finish_trust(const struct merger *merger)
{
	struct profile *sum = merger->sum;
	struct trust *trust = &sum->trust;
	trust->allocation_coverage /= MAX(merger->input_sec, DBL_MIN);
	trust->copy_coverage /= MAX(merger->input_sec, DBL_MIN);
	if (merger->memory_differs) {
		trust->is_lower_bound[MALLOC_MB] = trust->is_lower_bound[MALLOCS] =
			trust->is_lower_bound[COPY_MB] = trust->is_lower_bound[HELD_MB] = true;
		profile_add_note(sum, "Only some of the summed profiles measured allocations.");
	}

	guint count = merger->runs ? merger->runs->len : merger->inputs;
	if (count > 1 && merger->kind != MERGE_INTERVALS)
		profile_add_note(
			sum,
			SUM_NOTE
			"%u %s. Times and bytes, held ones too, are totals; each peak is the "
			"largest in any one of them.",
			count, merger->runs ? "runs" : "profiles");
	if (merger->follows_a_process && merger->kind != MERGE_RUNS && sum->has_memory) {
		trust->is_lower_bound[PEAK_MB] = trust->is_estimate[HELD_MB] = true;
		profile_add_note(sum, "Each interval sees only the memory that came during it. "
				      "Peaks and timelines are those of single intervals, and held "
				      "bytes include any that a later one freed.");
	}
	if (merger->kind != MERGE_PARTS)
		return;
	/* What ran side by side may have peaked together. */
	if (sum->elapsed_sec < 0.99 * merger->input_sec && sum->totals.of[PEAK_MB] > 0)
		trust->is_lower_bound[PEAK_MB] = true;
	if (any_start_together(merger->stretches))
		profile_add_note(sum,
				 "Some of the summed profiles start at the same instant. If "
				 "they are copies or snapshots of one capture, it counts twice.");
}

/* Growth that one input could not explain, and another has found to be a leak. */
static bool is_growth_explained(const struct profile *sum)
{
	const GArray *candidates = sum->growth.candidates;
	for (guint i = 0; i < sum->leaks->len * candidates->len; i++) {
		const struct leak *leak =
			&g_array_index(sum->leaks, struct leak, i / candidates->len);
		const struct frame *place =
			&g_array_index(candidates, struct frame, i % candidates->len);
		if (place->line == leak->line && strcmp(place->file, leak->file) == 0)
			return true;
	}
	return sum->leaks->len && !candidates->len;
}

struct profile *merger_finish(struct merger *merger)
{
	struct profile *sum = merger->sum;
	g_autoptr(GArray) axis = merge_axis(merger->stretches, &sum->elapsed_sec);
	if (merger->kind == MERGE_INTERVALS)
		sum->elapsed_sec = merger->input_sec;
	g_autoptr(GArray) footprint = merge_points_finish(merger, "", axis);
	if (footprint)
		g_array_append_vals(sum->footprint, footprint->data, footprint->len);
	merge_files_finish(merger, axis);
	merge_slices_finish(merger, axis);
	merge_stacks_finish(merger);
	merger_settle_figures(&sum->totals, merger->input_sec);
	merger_settle_figures(&sum->outside, merger->input_sec);
	g_array_sort(sum->imports, slowest_first);
	if (is_growth_explained(sum)) {
		sum->growth.mb_per_sec = 0;
		g_array_set_size(sum->growth.candidates, 0);
	}
	finish_trust(merger);
	sum->runs = merger->runs ? runs_json(merger->runs) : NULL;
	return g_steal_pointer(&merger->sum);
}

struct profile *merge_paths(enum merge_kind kind, char **paths, size_t count, GError **error)
{
	struct merger *merger = merger_create(kind);
	bool added = true;
	for (size_t i = 0; i < count && added; i++) {
		struct profile *profile = profile_load(paths[i], error);
		added = profile && merger_add(merger, profile, 0, error);
		if (profile && !added)
			g_prefix_error(error, "cannot use %s: ", paths[i]);
		profile_destroy(profile);
	}
	struct profile *sum = added ? merger_finish(merger) : NULL;
	merger_destroy(merger);
	return sum;
}
