#include "profile/merge/merge.h"

#include <math.h>

#include "profile/json/read.h"
#include "profile/merge/files.h"
#include "profile/merge/latest.h"
#include "profile/merge/stacks.h"
#include "profile/runs.h"

struct merger {
	enum merge_kind kind;
	struct profile *sum;
	struct places *places;
	struct timelines *timelines;
	struct latest *latest;
	unsigned inputs;
	double input_sec; /* the inputs' lengths, added up */
	GArray *runs;     /* struct run; NULL once the inputs turn out not to be runs */
	bool memory_differs, method_differs;
	bool follows_a_process; /* through more than one input */
};

struct merger *merger_create(enum merge_kind kind)
{
	struct merger *merger = g_new(struct merger, 1);
	*merger = (struct merger){
		.kind = kind,
		.sum = profile_create(),
		.places = places_create(),
		.timelines = timelines_create(),
		.latest = latest_create(kind == MERGE_INTERVALS),
		.runs = runs_create(),
	};
	return merger;
}

void merger_destroy(struct merger *merger)
{
	profile_destroy(merger->sum);
	places_destroy(merger->places);
	timelines_destroy(merger->timelines);
	latest_destroy(merger->latest);
	g_clear_pointer(&merger->runs, g_array_unref);
	g_free(merger);
}

static void note_difference(GPtrArray *found, const char *what, const char *a, const char *b)
{
	if (a && b && strcmp(a, b) != 0)
		g_ptr_array_add(found, g_strdup_printf("%s: %s and %s", what, a, b));
}

static double chosen_period_sec(const struct environment *environment)
{
	return environment->first_period_sec > 0 ? environment->first_period_sec
						 : environment->sampling_period_sec;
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
	if (fabs(log2(chosen_period_sec(first) / chosen_period_sec(second))) > 0.9)
		g_ptr_array_add(found, g_strdup_printf("sampling period: %.2g ms and %.2g ms",
						       1000 * chosen_period_sec(first),
						       1000 * chosen_period_sec(second)));
	return found;
}

static void describe_as(struct profile *sum, const struct profile *first)
{
	const struct environment *from = &first->environment;
	sum->environment = (struct environment){
		g_strdup(from->profiler), g_strdup(from->python),    g_strdup(from->kernel),
		g_strdup(from->machine),  g_strdup(from->cpu),       g_strdup(from->git_commit),
		from->cpu_count,          from->sampling_period_sec, from->first_period_sec
	};
	for (guint i = 0; i < first->command->len; i++)
		g_ptr_array_add(sum->command, g_strdup(first->command->pdata[i]));
	sum->program = g_strdup(first->program);
	strings_extend(sum->labels, first->labels);
	sum->attached = first->attached;
	sum->has_memory = first->has_memory;
	sum->start_epoch_sec = first->start_epoch_sec;
	sum->start_monotonic_sec = first->start_monotonic_sec;
	sum->trust.from_user_space = first->trust.from_user_space;
}

static void add_difference(struct profile *sum, const char *difference)
{
	if (!g_ptr_array_find_with_equal_func(sum->trust.differences, difference, g_str_equal,
					      NULL))
		g_ptr_array_add(sum->trust.differences, g_strdup(difference));
	profile_add_note(sum, "The summed profiles differ in %s.", difference);
}

static void add_environment(struct merger *merger, const struct profile *input)
{
	struct profile *sum = merger->sum;
	g_autoptr(GPtrArray) differences =
		environment_differences(&sum->environment, &input->environment);
	note_difference(differences, "git commit", sum->environment.git_commit,
			input->environment.git_commit);
	for (guint i = 0; i < differences->len; i++)
		add_difference(sum, differences->pdata[i]);
	for (guint i = sum->labels->len; i-- > 0;)
		if (!g_ptr_array_find_with_equal_func(input->labels, sum->labels->pdata[i],
						      g_str_equal, NULL))
			g_ptr_array_remove_index(sum->labels, i);
	merger->method_differs |= input->trust.from_user_space != sum->trust.from_user_space;
	if (merger->method_differs)
		add_difference(sum, "whether they were recorded with BPF");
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

/* A mixture promises only what the probes do: some blocks, for some of the time. */
static void add_allocation_source(struct merger *merger, const struct profile *input)
{
	enum allocation_source *sum = &merger->sum->trust.allocation_source;
	enum allocation_source more = input->trust.allocation_source;
	if (!more || more == *sum || (*sum && input->elapsed_sec <= 0))
		return;
	if (!*sum || merger->input_sec <= 0) {
		*sum = more;
		return;
	}
	if (*sum == ALLOCATIONS_PRELOAD || more == ALLOCATIONS_PRELOAD)
		add_difference(merger->sum, "whether small allocations were sampled");
	*sum = ALLOCATIONS_PROBES;
}

static void add_trust(struct merger *merger, const struct profile *input)
{
	struct trust *sum = &merger->sum->trust;
	const struct trust *more = &input->trust;
	sum->samples += more->samples;
	add_allocation_source(merger, input);
	sum->allocation_coverage += more->allocation_coverage * input->elapsed_sec;
	sum->copy_coverage += more->copy_coverage * input->elapsed_sec;
	sum->copy_threshold_bytes = MAX(sum->copy_threshold_bytes, more->copy_threshold_bytes);
	for (int cost = 0; cost < COSTS; cost++)
		sum->cost_sec[cost] += more->cost_sec[cost];
	sum->scope_widened |= more->scope_widened;
	installed_program_merge(&merger->sum->installed, &input->installed);
	sum->gpu_is_device_wide |= more->gpu_is_device_wide;
	add_source(&sum->gc_source, more->gc_source, "usdt and state");
	add_source(&sum->import_source, more->import_source, "stacks");
	for (int metric = 0; metric < METRICS; metric++) {
		sum->is_estimate[metric] |= more->is_estimate[metric];
		sum->is_lower_bound[metric] |= more->is_lower_bound[metric];
	}
	for (guint i = 0; i < more->losses->len; i++) {
		const struct loss *loss = &g_array_index(more->losses, struct loss, i);
		struct loss *total = places_element(merger->places, sum->losses,
						    g_strconcat("loss ", loss->cause, NULL), NULL);
		total->cause = total->cause ? total->cause : g_strdup(loss->cause);
		total->count += loss->count;
	}
}

/* The notes of an input that was off throughout hold only if every input was. */
static void add_notes(struct merger *merger, const struct profile *input)
{
	struct profile *sum = merger->sum;
	const struct trust *more = &input->trust;
	if (merger->input_sec <= 0) {
		g_ptr_array_set_size(sum->trust.notes, 0);
		g_ptr_array_set_size(sum->trust.differences, 0);
	} else if (input->elapsed_sec <= 0) {
		return;
	}
	for (guint i = 0; i < more->notes->len; i++)
		if (g_strcmp0(more->notes->pdata[i], more->count_note) != 0)
			profile_add_note(sum, "%s", (char *)more->notes->pdata[i]);
	for (guint i = 0; i < more->differences->len; i++)
		add_difference(sum, more->differences->pdata[i]);
}

static void add_causes(struct merger *merger, const struct profile *input)
{
	struct profile *sum = merger->sum;
	for (guint i = 0; i < input->imports->len; i++) {
		const struct import *import = &g_array_index(input->imports, struct import, i);
		struct import *total =
			places_element(merger->places, sum->imports,
				       g_strconcat("import ", import->module, NULL), NULL);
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
		struct frame copy = { .file = g_strdup(places_path(merger->places, place->file)),
				      .line = place->line };
		g_array_append_val(sum->growth.candidates, copy);
	}
}

static void forget_at_peak(GArray *elements, size_t figures_offset)
{
	for (guint i = 0; i < elements->len; i++) {
		char *element = elements->data + (size_t)i * g_array_get_element_size(elements);
		G_STRUCT_MEMBER(struct figures, element, figures_offset).of[AT_PEAK_MB] = 0;
	}
}

static void forget_lower_peak(struct profile *sum)
{
	sum->totals.of[AT_PEAK_MB] = sum->outside.of[AT_PEAK_MB] =
		sum->unattributed.of[AT_PEAK_MB] = 0;
	forget_at_peak(sum->processes, offsetof(struct task, figures));
	forget_at_peak(sum->threads, offsetof(struct task, figures));
	forget_at_peak(sum->operations, offsetof(struct operation, figures));
	forget_at_peak(sum->stacks, offsetof(struct stack, figures));
	for (guint i = 0; i < sum->files->len; i++) {
		const struct source_file *file = sum->files->pdata[i];
		forget_at_peak(file->lines, offsetof(struct row, figures));
		forget_at_peak(file->functions, offsetof(struct row, figures));
	}
}

/* Intervals follow on from each other. Of anything else, each figure is the largest. */
static void add_resident(const struct merger *merger, struct resident more)
{
	struct resident *sum = &merger->sum->resident;
	if (!more.peak_mb)
		return;
	bool follows = merger->kind == MERGE_INTERVALS && sum->peak_mb;
	*sum = (struct resident){
		.start_mb = follows ? sum->start_mb : MAX(sum->start_mb, more.start_mb),
		.peak_mb = MAX(sum->peak_mb, more.peak_mb),
		.end_mb = follows ? more.end_mb : MAX(sum->end_mb, more.end_mb),
		.shared_mb = follows ? more.shared_mb : MAX(sum->shared_mb, more.shared_mb),
	};
}

static void add_totals(struct merger *merger, const struct profile *input, struct merge_terms terms)
{
	struct profile *sum = merger->sum;
	add_resident(merger, input->resident);
	sum->termination = termination_worse(sum->termination, input->termination);
	if (terms.has_the_peak) {
		g_free(sum->peak_file);
		sum->peak_file = input->peak_file
					 ? g_strdup(places_path(merger->places, input->peak_file))
					 : NULL;
		sum->peak_line = input->peak_line;
		sum->peak_python_fraction = input->peak_python_fraction;
	}
	figures_merge(&sum->totals, &input->totals, terms);
	figures_merge(&sum->outside, &input->outside, terms);
	figures_merge(&sum->unattributed, &input->unattributed, terms);
	timelines_add_points(merger->timelines, "", input->footprint, input);
	timelines_add_input(merger->timelines, input);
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
			*file = g_strdup(places_path(merger->places, own));
		}
		g_array_append_val(merger->runs, *run);
		run->functions = run->operations = NULL;
	}
}

bool merger_add(struct merger *merger, const struct profile *profile, int status, GError **error)
{
	if (profile->is_heap_only)
		return fail(error, "it is a look at a heap, and has no times or lines; to see what "
				   "grows, use scalene-bpf heap -p PID --duration TIME");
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
	struct merge_terms terms = {
		profile->elapsed_sec, profile->totals.of[PEAK_MB] > merger->sum->totals.of[PEAK_MB]
	};
	if (terms.has_the_peak)
		forget_lower_peak(merger->sum);
	merge_files(merger->sum, merger->places, merger->timelines, profile, terms);
	bool meets_again = merge_stacks(merger->sum, merger->places, merger->timelines, profile,
					terms, merger->kind == MERGE_INTERVALS);
	merger->follows_a_process |= meets_again && merger->input_sec > 0;
	add_notes(merger, profile);
	add_environment(merger, profile);
	add_trust(merger, profile);
	add_causes(merger, profile);
	if (merger->kind == MERGE_INTERVALS && profile->heap) {
		heap_destroy(merger->sum->heap);
		merger->sum->heap = heap_copy(profile->heap);
	}
	add_totals(merger, profile, terms);
	latest_take(merger->latest, merger->sum, profile);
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

static void finish_trust(const struct merger *merger)
{
	struct profile *sum = merger->sum;
	struct trust *trust = &sum->trust;
	trust->allocation_coverage /= MAX(merger->input_sec, DBL_MIN);
	trust->copy_coverage /= MAX(merger->input_sec, DBL_MIN);
	trust->is_lower_bound[COPY_MB] |= merger->method_differs && sum->has_memory;
	if (merger->memory_differs) {
		trust->is_lower_bound[MALLOC_MB] = trust->is_lower_bound[MALLOCS] =
			trust->is_lower_bound[COPY_MB] = trust->is_lower_bound[HELD_MB] = true;
		profile_add_note(sum, "Only some of the summed profiles measured allocations.");
	}

	guint count = merger->runs ? merger->runs->len : merger->inputs;
	if (count > 1 && merger->kind != MERGE_INTERVALS) {
		trust->count_note = g_strdup_printf(
			"This profile sums %u %s. Times and bytes, held ones too, are totals; each "
			"peak is the largest in any one of them.",
			count, merger->runs ? "runs" : "profiles");
		profile_add_note(sum, "%s", trust->count_note);
	}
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
	if (timelines_any_start_together(merger->timelines))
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
	return sum->leaks->len && !candidates->len && !profile_growth_is_unattributed(sum);
}

struct profile *merger_finish(struct merger *merger)
{
	struct profile *sum = merger->sum;
	latest_restore(merger->latest);
	sum->elapsed_sec = timelines_close(merger->timelines);
	if (merger->kind == MERGE_INTERVALS)
		sum->elapsed_sec = merger->input_sec;
	sum->elapsed_sec = figure_round(sum->elapsed_sec);
	g_autoptr(GArray) footprint = timelines_points(merger->timelines, "", sum->elapsed_sec);
	if (footprint)
		g_array_append_vals(sum->footprint, footprint->data, footprint->len);
	merge_files_finish(sum, merger->timelines, merger->input_sec);
	timelines_fill_threads(merger->timelines, sum);
	merge_stacks_finish(sum, merger->input_sec);
	figures_settle(&sum->totals, merger->input_sec);
	figures_settle(&sum->outside, merger->input_sec);
	figures_settle(&sum->unattributed, merger->input_sec);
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
