#include "profile/runs.h"

#include <jansson.h>
#include <math.h>

#include "profile/functions.h"

#define MAX_AMOUNT 1e18
#define MAX_STATUS 255

const char *const measure_names[KEPT_MEASURES] = {
	[MEASURE_CPU] = "cpu",
	[MEASURE_PYTHON] = "python",
	[MEASURE_NATIVE] = "native",
	[MEASURE_KERNEL] = "kernel",
	[MEASURE_INCLUSIVE] = "inclusive",
	[MEASURE_WALL] = "wall",
	[MEASURE_PEAK] = "peak",
	[MEASURE_RESIDENT] = "resident",
	[MEASURE_HELD] = "held",
	[MEASURE_ALLOCATED] = "allocated",
	[MEASURE_COPIED] = "copied",
	[MEASURE_LEAKS] = "leaks",
	[MEASURE_QUEUED] = "queued",
	[MEASURE_ESTIMATED] = "estimated",
	[MEASURE_OVERHEAD] = "overhead",
	[MEASURE_GROWTH] = "growth",
	[MEASURE_PEAK_ERROR] = "peak_error",
	[MEASURE_HELD_ERROR] = "held_error",
	[MEASURE_ALLOCATED_ERROR] = "allocated_error",
};

static const char *const memory_names[MEMORY_SOURCES] = { "none", "resident", "allocations" };

struct amounts amounts_of(const struct figures *figures)
{
	return (struct amounts){ {
		[MEASURE_CPU] = figures_cpu_sec(figures),
		[MEASURE_PYTHON] = figures->of[PYTHON_SEC],
		[MEASURE_NATIVE] = figures->of[NATIVE_SEC],
		[MEASURE_KERNEL] = figures->of[KERNEL_SEC],
		[MEASURE_INCLUSIVE] = figures_cpu_sec(figures),
		[MEASURE_WALL] = figures_time_sec(figures),
		[MEASURE_PEAK] = figures->of[PEAK_MB],
		[MEASURE_HELD] = figures->of[HELD_MB],
		[MEASURE_ALLOCATED] = figures->of[MALLOC_MB],
		[MEASURE_COPIED] = figures->of[COPY_MB],
		[MEASURE_ESTIMATED] = figures->of[ESTIMATED_MALLOC_MB],
		[MEASURE_OVERHEAD] = figures->of[OVERHEAD_SEC],
		[MEASURE_PEAK_ERROR] = figures_error_mb(figures, PEAK_MB),
		[MEASURE_HELD_ERROR] = figures_error_mb(figures, HELD_MB),
		[MEASURE_ALLOCATED_ERROR] = figures_error_mb(figures, MALLOC_MB),
	} };
}

struct amounts amounts_of_operation(const struct figures *figures)
{
	struct amounts amounts = amounts_of(figures);
	amounts.of[MEASURE_WALL] = figures_cpu_sec(figures) + figures->of[WAIT_SEC];
	return amounts;
}

static void run_function_clear(void *data)
{
	g_free(((struct run_function *)data)->file);
	g_free(((struct run_function *)data)->name);
}

static void run_clear(void *run)
{
	g_clear_pointer(&((struct run *)run)->functions, g_array_unref);
	g_clear_pointer(&((struct run *)run)->operations, g_array_unref);
}

GArray *runs_create(void)
{
	GArray *runs = g_array_new(FALSE, TRUE, sizeof(struct run));
	g_array_set_clear_func(runs, run_clear);
	return runs;
}

static struct run *add_run(GArray *runs)
{
	struct run run = { .functions = g_array_new(FALSE, TRUE, sizeof(struct run_function)),
			   .operations = g_array_new(FALSE, TRUE, sizeof(struct run_function)) };
	g_array_set_clear_func(run.functions, run_function_clear);
	g_array_set_clear_func(run.operations, run_function_clear);
	g_array_append_val(runs, run);
	return &g_array_index(runs, struct run, runs->len - 1);
}

/* The count of allocations includes those that a sampled block stands for. Its error does not. */
static double blocks_seen(const double *of)
{
	return of[MALLOC_ERROR_MB] > 0
		       ? MIN(of[MALLOCS], pow(of[MALLOC_MB] / of[MALLOC_ERROR_MB], 2))
		       : of[MALLOCS];
}

static double lost_share(const struct profile *profile)
{
	/* With these a figure is less detailed, or an estimate is rougher, but it is still there.
	 */
	static const char *const harmless[] = { "stacks_truncated",
						"stacks_shortened",
						"blocks_untracked",
						"native_stacks",
						"page_touches",
						"sampled_blocks_untracked",
						NULL };
	double samples = (double)profile->trust.samples;
	double blocks = blocks_seen(profile->totals.of);
	double worst = 0;
	for (guint i = 0; i < profile->trust.losses->len; i++) {
		const struct loss *loss = &g_array_index(profile->trust.losses, struct loss, i);
		double kept = strcmp(loss->cause, "cpu_samples") == 0 ? samples : samples + blocks;
		if (loss->count && !g_strv_contains(harmless, loss->cause))
			worst = MAX(worst, (double)loss->count / ((double)loss->count + kept));
	}
	return worst;
}

/*
 * Figures that mix exact and sampled blocks cannot say which kind made their peak. Their parts
 * can: a large table that stays is not the line that churns.
 */
static double peak_error_by_lines(const struct named_function *function)
{
	double error_mb = 0;
	for (guint i = 0; i < function->lines->len; i++) {
		const struct row *line = function->lines->pdata[i];
		error_mb = hypot(error_mb, figures_error_mb(&line->figures, PEAK_MB));
	}
	return error_mb;
}

static double peak_error_by_stacks(const struct profile *profile)
{
	double error_mb = 0;
	for (guint i = 0; i < profile->stacks->len; i++) {
		const struct stack *stack = &g_array_index(profile->stacks, struct stack, i);
		error_mb = hypot(error_mb, figures_error_mb(&stack->figures, AT_PEAK_MB));
	}
	return error_mb;
}

static void add_function(struct run *run, const struct named_function *function)
{
	struct amounts amounts = amounts_of(&function->figures);
	double *of = amounts.of;
	of[MEASURE_INCLUSIVE] = MAX(function->inclusive_sec, of[MEASURE_CPU]);
	of[MEASURE_LEAKS] = function->leaks;
	of[MEASURE_QUEUED] = function->queued_sec;
	of[MEASURE_PEAK_ERROR] = MIN(of[MEASURE_PEAK_ERROR], peak_error_by_lines(function));
	of[MEASURE_ESTIMATED] += function->peak_excess_mb;
	run->totals.of[MEASURE_QUEUED] += function->queued_sec;

	bool any = false;
	for (int measure = 0; measure < MEASURES; measure++)
		any |= figure_round(of[measure]) > 0;
	if (!any)
		return;
	struct run_function kept = { g_strdup(function->file->path), g_strdup(function->name),
				     amounts };
	g_array_append_val(run->functions, kept);
}

/* The stacks of one operation that are charged to one line. */
struct operation_line {
	uint64_t key;
	uint32_t operation;
	struct figures figures;
};

/* By line, as for functions, so that a line that sleeps is told from one that computes. */
static void add_queued_time(struct run *run, const struct profile *profile,
			    const struct function_table *table)
{
	g_autoptr(GHashTable) lines =
		g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	for (guint i = 0; i < profile->stacks->len; i++) {
		const struct stack *stack = &g_array_index(profile->stacks, struct stack, i);
		if (!stack->operation)
			continue;
		const uint32_t *frames = (const uint32_t *)stack->frames->data;
		guint depth = stack->frames->len;
		while (depth && !table->of_frame[frames[depth - 1]])
			depth--;
		uint64_t key =
			(depth ? frames[depth - 1] + UINT64_C(1) : 0) * profile->operations->len +
			stack->operation;
		struct operation_line *line = g_hash_table_lookup(lines, &key);
		if (!line) {
			line = g_new(struct operation_line, 1);
			*line = (struct operation_line){ .key = key,
							 .operation = stack->operation };
			g_hash_table_add(lines, line);
		}
		figures_add(&line->figures, &stack->figures);
	}
	FOR_EACH_VALUE (struct operation_line, line, lines) {
		line->figures.of[IDLE_SEC] = line->figures.of[WAIT_SEC];
		g_array_index(run->operations, struct run_function, line->operation - 1)
			.amounts.of[MEASURE_QUEUED] += queued_sec(&line->figures);
	}
}

static void add_operations(struct run *run, const struct profile *profile,
			   const struct function_table *table)
{
	for (guint i = 0; i < profile->operations->len; i++) {
		const struct operation *operation =
			&g_array_index(profile->operations, struct operation, i);
		struct run_function kept = { g_strdup(operation_kind_names[operation->kind]),
					     g_strdup(operation->name),
					     amounts_of_operation(&operation->figures) };
		g_array_append_val(run->operations, kept);
	}
	add_queued_time(run, profile, table);
}

static void describe_run(struct run *run, const struct profile *profile)
{
	const struct trust *trust = &profile->trust;
	run->start_epoch_sec = profile->start_epoch_sec;
	run->elapsed_sec = profile->elapsed_sec;
	run->period_sec = profile->environment.sampling_period_sec;
	run->samples = (double)trust->samples;
	run->lost_share = lost_share(profile);
	run->allocation_coverage = trust->allocation_coverage;
	run->allocation_source = trust->allocation_source;
	run->from_user_space = trust->from_user_space;
	if (profile->has_memory)
		run->memory = MEMORY_ALLOCATIONS;
	else if (trust->from_user_space && profile->totals.of[PEAK_MB] > 0)
		run->memory = MEMORY_RESIDENT;
	run->is_lower_bound[MEASURE_PEAK] = trust->is_lower_bound[PEAK_MB];
	run->is_lower_bound[MEASURE_ALLOCATED] = trust->is_lower_bound[MALLOC_MB];
	run->is_lower_bound[MEASURE_COPIED] = trust->is_lower_bound[COPY_MB];

	run->totals = amounts_of(&profile->totals);
	double *of = run->totals.of;
	/* The probes' share of the time is left out, or their coverage would decide the result. */
	double probed_sec = of[MEASURE_WALL] + profile->totals.of[OVERHEAD_SEC];
	of[MEASURE_WALL] = profile->elapsed_sec * (probed_sec ? of[MEASURE_WALL] / probed_sec : 1);
	of[MEASURE_RESIDENT] = profile->resident.peak_mb;
	of[MEASURE_LEAKS] = profile->leaks->len;
	of[MEASURE_GROWTH] = profile->growth.mb_per_sec;
	of[MEASURE_PEAK_ERROR] = peak_error_by_stacks(profile);
	of[MEASURE_QUEUED] = queued_sec(&profile->outside);

	struct function_table *table = function_table_create(profile);
	for (guint i = 0; i < table->all->len; i++)
		add_function(run, table->all->pdata[i]);
	add_operations(run, profile, table);
	function_table_destroy(table);
}

static json_t *amounts_json(const struct amounts *amounts)
{
	json_t *object = json_object();
	for (int measure = 0; measure < KEPT_MEASURES; measure++)
		if (figure_round(amounts->of[measure]) > 0)
			json_object_set_new(object, measure_names[measure],
					    json_real(figure_round(amounts->of[measure])));
	return object;
}

static json_t *functions_json(const GArray *functions)
{
	json_t *files = json_object();
	for (guint i = 0; i < functions->len; i++) {
		const struct run_function *function =
			&g_array_index(functions, struct run_function, i);
		if (!json_object_get(files, function->file))
			json_object_set_new(files, function->file, json_object());
		json_object_set_new(json_object_get(files, function->file), function->name,
				    amounts_json(&function->amounts));
	}
	return files;
}

static json_t *run_json(const struct run *run)
{
	json_t *bounds = json_object();
	for (int measure = 0; measure < MEASURES; measure++)
		if (run->is_lower_bound[measure])
			json_object_set_new(bounds, measure_names[measure], json_true());
	return json_pack(
		"{sf sf sf sI sf sf si ss ss* sb so so so so*}", "start_time_absolute",
		run->start_epoch_sec, "elapsed_time_sec", run->elapsed_sec, "sampling_period_sec",
		run->period_sec, "samples", (json_int_t)run->samples, "lost_share",
		figure_round(run->lost_share), "allocation_coverage", run->allocation_coverage,
		"status", run->status, "memory", memory_names[run->memory], "allocation_source",
		allocation_source_names[run->allocation_source], "from_user_space",
		run->from_user_space, "lower_bounds", bounds, "totals", amounts_json(&run->totals),
		"files", functions_json(run->functions), "operations",
		run->operations->len ? functions_json(run->operations) : NULL);
}

json_t *runs_json(const GArray *runs)
{
	json_t *array = json_array();
	for (guint i = 0; i < runs->len; i++)
		json_array_append_new(array, run_json(&g_array_index(runs, struct run, i)));
	return array;
}

static bool is_amount(double number)
{
	return number >= 0 && number <= MAX_AMOUNT;
}

static bool read_amounts(const json_t *object, struct amounts *amounts)
{
	bool valid = json_is_object(object);
	for (int measure = 0; measure < KEPT_MEASURES; measure++) {
		const json_t *value = json_object_get(object, measure_names[measure]);
		amounts->of[measure] = json_number_value(value);
		valid &= !value || (json_is_number(value) && is_amount(amounts->of[measure]));
	}
	return valid;
}

static bool read_functions(json_t *files, GArray *rows)
{
	bool valid = json_is_object(files);
	const char *path = NULL;
	json_t *functions = NULL;
	json_object_foreach (files, path, functions) {
		valid &= json_is_object(functions);
		const char *name = NULL;
		json_t *amounts = NULL;
		json_object_foreach (functions, name, amounts) {
			struct run_function function = { .file = g_strdup(path),
							 .name = g_strdup(name) };
			valid &= read_amounts(amounts, &function.amounts);
			g_array_append_val(rows, function);
		}
	}
	return valid;
}

static bool read_run(json_t *object, struct run *run)
{
	const char *memory = NULL;
	json_t *bounds = NULL;
	json_t *totals = NULL;
	json_t *files = NULL;
	json_t *operations = json_object_get(object, "operations");
	if (json_unpack(object, "{sF sF sF sF sF sF si ss so so so}", "start_time_absolute",
			&run->start_epoch_sec, "elapsed_time_sec", &run->elapsed_sec,
			"sampling_period_sec", &run->period_sec, "samples", &run->samples,
			"lost_share", &run->lost_share, "allocation_coverage",
			&run->allocation_coverage, "status", &run->status, "memory", &memory,
			"lower_bounds", &bounds, "totals", &totals, "files", &files) != 0)
		return false;
	for (int source = 0; source < MEMORY_SOURCES; source++)
		if (strcmp(memory, memory_names[source]) == 0)
			run->memory = source;
	if (run->memory == MEMORY_ALLOCATIONS)
		run->allocation_source = allocation_source_named(
			json_string_value(json_object_get(object, "allocation_source")),
			allocation_source_by_coverage(run->allocation_coverage));
	run->from_user_space = run->memory == MEMORY_RESIDENT ||
			       json_is_true(json_object_get(object, "from_user_space"));
	for (int measure = 0; measure < MEASURES; measure++)
		run->is_lower_bound[measure] =
			json_is_true(json_object_get(bounds, measure_names[measure]));
	return is_amount(run->start_epoch_sec) && is_amount(run->elapsed_sec) &&
	       is_amount(run->period_sec) && is_amount(run->samples) &&
	       is_amount(run->lost_share) && is_amount(run->allocation_coverage) &&
	       run->status >= 0 && run->status <= MAX_STATUS &&
	       read_amounts(totals, &run->totals) && read_functions(files, run->functions) &&
	       (!operations || read_functions(operations, run->operations));
}

GArray *runs_of(const struct profile *profile, GError **error)
{
	g_autoptr(GArray) runs = runs_create();
	if (!profile->runs) {
		describe_run(add_run(runs), profile);
		return g_steal_pointer(&runs);
	}
	size_t count = json_array_size(profile->runs);
	bool valid = count >= 1 && count <= MAX_RUNS;
	for (size_t i = 0; i < count && valid; i++)
		valid = read_run(json_array_get(profile->runs, i), add_run(runs));
	if (valid)
		return g_steal_pointer(&runs);
	fail(error, "its \"runs\" field is damaged, or has over %d runs; copy or record it again",
	     MAX_RUNS);
	return NULL;
}
