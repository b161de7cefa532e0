#include <math.h>

#include "profile/json.h"
#include "profile/json_parts.h"
#include "profile/json_scalene.h"

json_t *with_figures(json_t *object, const struct figures *figures)
{
	for (int metric = 0; metric < METRICS; metric++)
		set_figure(object, metric_names[metric], figures->of[metric]);
	return object;
}

void put_figures(FILE *out, const char *before, const struct figures *figures)
{
	for (int metric = 0; metric < METRICS; metric++) {
		if (figures->of[metric] == 0)
			continue;
		fprintf(out, "%s\"%s", before, metric_names[metric]);
		put_figure(out, "\":", figures->of[metric]);
		before = ",";
	}
}

json_t *point_json(int64_t time_ns, double mb)
{
	return json_pack("[Io]", (json_int_t)time_ns, figure_json(mb));
}

json_t *points_json(const GArray *points)
{
	json_t *array = json_array();
	for (guint i = 0; points && i < points->len; i++) {
		const struct point *point = &g_array_index(points, struct point, i);
		json_array_append_new(array, point_json(point->time_ns, point->mb));
	}
	return array;
}

json_t *native_leaves_json(const GArray *leaves)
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
		put_json(out, separator(i), with_figures(object, &task->figures));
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
		put_json(out, separator(i), with_figures(object, &task->figures));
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
		fprintf(out, "%s{\"thread\":%u", separator(i), stack->thread);
		put_indexes(out, ",\"frames\":", stack->frames);
		put_figures(out, ",", &stack->figures);
		fputc('}', out);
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

void write_our_object(const struct profile *profile, FILE *out)
{
	put_members(out, "{",
		    json_pack("{si ss so so so so so}", "format", PROFILE_FORMAT, "mode",
			      profile->attached ? "attach" : "launch", "command",
			      strings_json(profile->command, 0), "environment",
			      environment_json(&profile->environment), "trust",
			      trust_json(&profile->trust), "totals",
			      with_figures(json_object(), &profile->totals), "outside",
			      with_figures(json_object(), &profile->outside)));
	write_causes(profile, out);
	if (profile->runs)
		put_json(out, ",\n\"runs\":", json_incref(profile->runs));
	write_tasks(profile, out);
	write_stacks(profile, out);
	fputc('}', out);
}

/* The fields that Scalene's own files begin with. */
static json_t *scalene_header(const struct profile *profile)
{
	const double *total = profile->totals.of;
	const char *program = profile->program ? profile->program : "";
	g_autofree char *directory = profile->program ? g_path_get_dirname(program) : g_strdup("");
	json_t *header =
		json_pack("{ss ss ss so sb sb ss ss? so? so}", "program", program, "entrypoint_dir",
			  directory, "filename", directory, "args",
			  strings_json(profile->command, 1), "memory", profile->has_memory, "gpu",
			  profile->has_gpu, "gpu_device", profile->has_gpu ? "GPU" : "",
			  "max_footprint_fname", profile->peak_file, "max_footprint_lineno",
			  profile->peak_file ? figure_json((double)profile->peak_line) : NULL,
			  "samples", points_json(profile->footprint));
	json_object_set_new(header, "async_profile", json_boolean(total[AWAIT_SEC] > 0));
	set_figure(header, "elapsed_time_sec", profile->elapsed_sec);
	set_figure(header, "start_time_absolute", profile->start_epoch_sec);
	set_figure(header, "start_time_perf", profile->start_monotonic_sec);
	set_figure(header, "alloc_samples", round(total[MALLOCS]));
	set_figure(header, "max_footprint_mb", total[PEAK_MB]);
	set_figure(header, "max_footprint_python_fraction", profile->peak_python_fraction);
	set_figure(header, "growth_rate", 100 * ratio(total[HELD_MB], total[MALLOC_MB]));
	return header;
}

void profile_write_json(const struct profile *profile, FILE *out)
{
	fputs("{\"scalene_bpf\":", out);
	write_our_object(profile, out);
	put_members(out, ",\n", scalene_header(profile));
	if (profile->bare_for_scalene)
		fputs(",\"stacks\":[]", out);
	else
		scalene_write_stacks(profile, out);
	fputs(",\n\"files\":", out);
	write_files_object(profile, out);
	fputs("}\n", out);
}
