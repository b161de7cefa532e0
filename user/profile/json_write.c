#include "profile/json.h"
#include "profile/json_stream.h"

static double ratio(double part, double whole)
{
	return whole > 0 ? part / whole : 0;
}

static json_t *with_figures(json_t *object, const struct figures *figures, bool zeros_too)
{
	for (int metric = 0; metric < METRICS; metric++)
		if (zeros_too || figures->of[metric] != 0)
			set_figure(object, metric_names[metric], figures->of[metric]);
	return object;
}

static json_t *point_json(int64_t time_ns, double mb)
{
	return json_pack("[Io]", (json_int_t)time_ns, figure_json(mb));
}

static json_t *points_json(const GArray *points)
{
	json_t *array = json_array();
	for (guint i = 0; points && i < points->len; i++) {
		const struct point *point = &g_array_index(points, struct point, i);
		json_array_append_new(array, point_json(point->time_ns, point->mb));
	}
	return array;
}

/* Scalene's "memory_samples": the whole footprint, at the times when this row changed it. */
static json_t *footprint_samples(const struct profile *profile, const GArray *held)
{
	json_t *array = json_array();
	double before = 0;
	for (guint i = 0; held && i < MIN(held->len, profile->footprint->len); i++) {
		const struct point *whole = &g_array_index(profile->footprint, struct point, i);
		double own = g_array_index(held, struct point, i).mb;
		if (own != before)
			json_array_append_new(array, point_json(whole->time_ns, whole->mb));
		before = own;
	}
	return array;
}

static json_t *native_leaves_json(const GArray *leaves)
{
	json_t *array = json_array();
	for (guint i = 0; i < leaves->len; i++) {
		const struct native_leaf *leaf = &g_array_index(leaves, struct native_leaf, i);
		json_array_append_new(array, json_pack("{ss ss so}", "module", leaf->module,
						       "function", leaf->function, "seconds",
						       figure_json(leaf->seconds)));
	}
	return array;
}

/* What lines and functions have in common, less their number and text. */
static json_t *row_json(const struct profile *profile, const struct row *row)
{
	const double *of = row->figures.of;
	double cpu_sec = figures_cpu_sec(&row->figures);
	json_t *object = with_figures(json_object(), &row->figures, true);
	set_figure(object, "n_cpu_percent_python", profile_percent(profile, of[PYTHON_SEC]));
	set_figure(object, "n_cpu_percent_c", profile_percent(profile, of[NATIVE_SEC]));
	set_figure(object, "n_sys_percent",
		   profile_percent(profile, of[KERNEL_SEC] + of[IDLE_SEC]));
	set_figure(
		object, "n_core_utilization",
		ratio(cpu_sec, (cpu_sec + of[WAIT_SEC]) * (double)profile->environment.cpu_count));
	set_figure(object, "n_growth_mb", of[PEAK_MB]);
	set_figure(object, "n_usage_fraction", ratio(of[MALLOC_MB], profile->totals.of[MALLOC_MB]));
	set_figure(object, "n_python_fraction", ratio(of[PYTHON_MALLOC_MB], of[MALLOC_MB]));
	set_figure(object, "n_copy_mb_s", ratio(of[COPY_MB], profile->elapsed_sec));
	set_figure(object, "n_async_await_percent",
		   100 * ratio(of[AWAIT_SEC], profile->totals.of[AWAIT_SEC]));
	json_object_set_new(object, "async_task_names", strings_json(row->task_names, 0));
	set_figure(object, "n_gpu_percent",
		   MIN(100 * ratio(of[GPU_SEC], of[GPU_OBSERVED_SEC]), 100));
	set_figure(object, "n_gpu_avg_memory_mb",
		   MIN(ratio(of[GPU_MB_SEC], of[GPU_OBSERVED_SEC]), of[GPU_PEAK_MB]));
	json_object_set_new(object, "held_samples", points_json(row->held));
	json_object_set_new(object, "memory_samples", footprint_samples(profile, row->held));
	json_object_set_new(object, "cpu_samples_list", json_array());
	if (row->native_leaves)
		json_object_set_new(object, "native_leaves",
				    native_leaves_json(row->native_leaves));
	return object;
}

static char *members_text(json_t *object)
{
	char *text = json_dumps(object, JSON_COMPACT | JSON_EMBED);
	json_decref(object);
	return text;
}

static void write_lines(const struct profile *profile, const struct source_file *file, FILE *out)
{
	/* Scalene's viewers need every line, and most have no figures: encode those once. */
	g_autofree char *quiet = members_text(row_json(profile, &(struct row){ 0 }));
	guint next = 0;
	for (guint line = 1; line <= file->text->len; line++) {
		json_int_t at = line;
		fputs(separator(line - 1), out);
		put_members(out, "{",
			    json_pack("{sI ss sI sI sI sI}", "lineno", at, "line",
				      file->text->pdata[line - 1], "start_region_line", at,
				      "end_region_line", at, "start_outermost_loop", at,
				      "end_outermost_loop", at));
		if (next < file->lines->len &&
		    g_array_index(file->lines, struct row, next).line == line)
			put_members(
				out, ",",
				row_json(profile, &g_array_index(file->lines, struct row, next++)));
		else
			fprintf(out, ",%s", quiet);
		fputc('}', out);
	}
}

static json_t *indexes_json(const GArray *indexes)
{
	json_t *array = json_array();
	for (guint i = 0; i < indexes->len; i++)
		json_array_append_new(array, json_integer(g_array_index(indexes, uint32_t, i)));
	return array;
}

static json_t *leaks_json(const struct profile *profile, const struct source_file *file)
{
	json_t *leaks = json_object();
	for (guint i = 0; i < profile->leaks->len; i++) {
		const struct leak *leak = &g_array_index(profile->leaks, struct leak, i);
		g_autofree char *line = g_strdup_printf("%u", leak->line);
		if (strcmp(leak->file, file->path) == 0)
			json_object_set_new(
				leaks, line,
				json_pack("{so so ss so}", "likelihood",
					  figure_json(leak->likelihood), "velocity_mb_s",
					  figure_json(leak->mb_per_sec), "evidence", leak->evidence,
					  "frames", indexes_json(leak->frames)));
	}
	return leaks;
}

static void write_file(const struct profile *profile, const struct source_file *file, FILE *out)
{
	struct figures totals = source_file_totals(file);
	put_members(out, ":{",
		    json_pack("{so ss? so s[]}", "percent_cpu_time",
			      figure_json(profile_percent(profile, figures_time_sec(&totals))),
			      "source_warning", file->warning, "leaks", leaks_json(profile, file),
			      "imports"));
	fputs(",\"functions\":[", out);
	for (guint i = 0; i < file->functions->len; i++) {
		const struct row *row = &g_array_index(file->functions, struct row, i);
		json_t *object =
			json_pack("{sI ss}", "lineno", (json_int_t)row->line, "line", row->name);
		json_object_update_new(object, row_json(profile, row));
		put_json(out, separator(i), object);
	}
	fputs("],\"lines\":[", out);
	write_lines(profile, file, out);
	fputs("]}", out);
}

static json_t *marked_metrics(const bool *marks)
{
	json_t *names = json_array();
	for (int metric = 0; metric < METRICS; metric++)
		if (marks[metric])
			json_array_append_new(names, json_string(metric_names[metric]));
	return names;
}

static json_t *trust_json(const struct trust *trust)
{
	json_t *lost = json_object();
	for (guint i = 0; i < trust->losses->len; i++) {
		const struct loss *loss = &g_array_index(trust->losses, struct loss, i);
		json_object_set_new(lost, loss->cause, json_integer((json_int_t)loss->count));
	}
	return json_pack("{sI so s{so so} sI so so sb sb sb ss? ss? so}", "samples",
			 (json_int_t)trust->samples, "lost", lost, "coverage", "allocations",
			 figure_json(trust->allocation_coverage), "copies",
			 figure_json(trust->copy_coverage), "copy_threshold_bytes",
			 (json_int_t)trust->copy_threshold_bytes, "estimates",
			 marked_metrics(trust->is_estimate), "lower_bounds",
			 marked_metrics(trust->is_lower_bound), "scope_widened",
			 trust->scope_widened, "from_user_space", trust->from_user_space,
			 "gpu_device_wide", trust->gpu_is_device_wide, "gc_source",
			 trust->gc_source, "import_source", trust->import_source, "notes",
			 strings_json(trust->notes, 0));
}

static json_t *environment_json(const struct environment *environment)
{
	return json_pack("{ss? ss? ss? ss? ss? sI ss? sf}", "profiler", environment->profiler,
			 "python", environment->python, "kernel", environment->kernel, "machine",
			 environment->machine, "cpu", environment->cpu, "cpu_count",
			 (json_int_t)environment->cpu_count, "git_commit", environment->git_commit,
			 "sampling_period_sec", environment->sampling_period_sec);
}

static json_t *slices_json(const GArray *slices)
{
	json_t *array = json_array();
	for (guint i = 0; i < slices->len; i++) {
		const struct time_slice *slice = &g_array_index(slices, struct time_slice, i);
		json_t *values = json_array();
		for (int activity = 0; activity < ACTIVITIES; activity++)
			json_array_append_new(values, figure_json(slice->seconds[activity]));
		json_array_append_new(values,
				      slice->stack < 0 ? json_null() : json_integer(slice->stack));
		json_array_append_new(array, values);
	}
	return array;
}

static void write_tasks(const struct profile *profile, FILE *out)
{
	fputs(",\n\"processes\":[", out);
	for (guint i = 0; i < profile->processes->len; i++) {
		const struct task *task = &g_array_index(profile->processes, struct task, i);
		json_t *object =
			json_pack("{sI ss}", "pid", (json_int_t)task->id, "command", task->name);
		put_json(out, separator(i), with_figures(object, &task->figures, true));
	}
	put_json(out, "],\n\"slice_sec\":", json_real(profile->slice_sec));
	fputs(",\n\"threads\":[", out);
	for (guint i = 0; i < profile->threads->len; i++) {
		const struct task *task = &g_array_index(profile->threads, struct task, i);
		json_t *object = json_pack("{sI sI ss}", "tid", (json_int_t)task->id, "process",
					   (json_int_t)task->process, "name", task->name);
		if (task->slices) {
			set_figure(object, "first_slice", task->first_slice);
			json_object_set_new(object, "slices", slices_json(task->slices));
		}
		put_json(out, separator(i), with_figures(object, &task->figures, true));
	}
	fputc(']', out);
}

static void write_stacks(const struct profile *profile, FILE *out)
{
	fputs(",\n\"frames\":[", out);
	for (guint i = 0; i < profile->frames->len; i++) {
		const struct frame *frame = &g_array_index(profile->frames, struct frame, i);
		json_t *object = json_pack("{ss ss sI}", "file", frame->file, "function",
					   frame->function, "line", (json_int_t)frame->line);
		if (frame->native) {
			json_object_set_new(object, "native", json_true());
			set_figure(object, "offset", (double)frame->offset);
		}
		put_json(out, separator(i), object);
	}
	fputs("],\n\"stacks\":[", out);
	for (guint i = 0; i < profile->stacks->len; i++) {
		const struct stack *stack = &g_array_index(profile->stacks, struct stack, i);
		json_t *object = json_pack("{sI so}", "thread", (json_int_t)stack->thread, "frames",
					   indexes_json(stack->frames));
		put_json(out, separator(i), with_figures(object, &stack->figures, false));
	}
	fputc(']', out);
}

static void write_causes(const struct profile *profile, FILE *out)
{
	json_t *candidates = json_array();
	for (guint i = 0; i < profile->growth.candidates->len; i++) {
		const struct frame *place =
			&g_array_index(profile->growth.candidates, struct frame, i);
		json_array_append_new(candidates, json_pack("{ss sI}", "file", place->file, "line",
							    (json_int_t)place->line));
	}
	put_json(out, ",\n\"growth\":",
		 json_pack("{so so}", "velocity_mb_s", figure_json(profile->growth.mb_per_sec),
			   "candidates", candidates));
	fputs(",\n\"imports\":[", out);
	for (guint i = 0; i < profile->imports->len; i++) {
		const struct import *import = &g_array_index(profile->imports, struct import, i);
		put_json(out, separator(i),
			 json_pack("{ss so so}", "module", import->module, "total_sec",
				   figure_json(import->total_sec), "self_sec",
				   figure_json(import->self_sec)));
	}
	fputc(']', out);
}

/* The fields that Scalene's own files begin with. */
static json_t *scalene_header(const struct profile *profile)
{
	const double *total = profile->totals.of;
	const char *program = profile->program ? profile->program : "";
	g_autofree char *directory = profile->program ? g_path_get_dirname(program) : g_strdup("");
	json_t *header =
		json_pack("{ss ss ss so sb sb ss ss? so? so s[]}", "program", program,
			  "entrypoint_dir", directory, "filename", directory, "args",
			  strings_json(profile->command, 1), "memory", profile->has_memory, "gpu",
			  profile->has_gpu, "gpu_device", profile->has_gpu ? "GPU" : "",
			  "max_footprint_fname", profile->peak_file, "max_footprint_lineno",
			  profile->peak_file ? figure_json((double)profile->peak_line) : NULL,
			  "samples", points_json(profile->footprint), "stacks");
	json_object_set_new(header, "async_profile", json_boolean(total[AWAIT_SEC] > 0));
	set_figure(header, "elapsed_time_sec", profile->elapsed_sec);
	set_figure(header, "start_time_absolute", profile->start_epoch_sec);
	set_figure(header, "start_time_perf", profile->start_monotonic_sec);
	set_figure(header, "alloc_samples", total[MALLOCS]);
	set_figure(header, "max_footprint_mb", total[PEAK_MB]);
	set_figure(header, "max_footprint_python_fraction", profile->peak_python_fraction);
	set_figure(header, "growth_rate", 100 * ratio(total[HELD_MB], total[MALLOC_MB]));
	return header;
}

void profile_write_json(const struct profile *profile, FILE *out)
{
	put_members(out, "{\"scalene_bpf\":{",
		    json_pack("{si ss so so so so so}", "format", PROFILE_FORMAT, "mode",
			      profile->attached ? "attach" : "launch", "command",
			      strings_json(profile->command, 0), "environment",
			      environment_json(&profile->environment), "trust",
			      trust_json(&profile->trust), "totals",
			      with_figures(json_object(), &profile->totals, true), "outside",
			      with_figures(json_object(), &profile->outside, true)));
	write_causes(profile, out);
	if (profile->runs)
		put_json(out, ",\n\"runs\":", json_incref(profile->runs));
	write_tasks(profile, out);
	write_stacks(profile, out);
	put_members(out, "},\n", scalene_header(profile));

	fputs(",\n\"files\":{", out);
	for (guint i = 0; i < profile->files->len; i++) {
		const struct source_file *file = profile->files->pdata[i];
		put_json(out, separator(i), json_string(file->path));
		write_file(profile, file, out);
	}
	fputs("}}\n", out);
}
