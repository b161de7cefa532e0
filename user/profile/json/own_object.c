#include "profile/json/own_object.h"

#include "profile/json/heap_object.h"
#include "profile/json/incidents.h"
#include "profile/json/parts.h"
#include "profile/json/sparse_files.h"

static json_t *marked_metrics(const bool *marks)
{
	json_t *names = json_array();
	for (int metric = 0; metric < METRICS; metric++)
		if (marks[metric])
			json_array_append_new(names, json_string(metric_table[metric].name));
	return names;
}

static json_t *trust_json(const struct trust *trust)
{
	json_t *lost = json_object();
	for (guint i = 0; i < trust->losses->len; i++) {
		const struct loss *loss = &g_array_index(trust->losses, struct loss, i);
		json_object_set_new(lost, loss->cause, json_integer((json_int_t)loss->count));
	}
	json_t *object = json_pack("{sI so s{so so} sI so so sb sb sb ss? ss? so}", "samples",
				   (json_int_t)trust->samples, "lost", lost, "coverage",
				   "allocations", figure_json(trust->allocation_coverage), "copies",
				   figure_json(trust->copy_coverage), "copy_threshold_bytes",
				   (json_int_t)trust->copy_threshold_bytes, "estimates",
				   marked_metrics(trust->is_estimate), "lower_bounds",
				   marked_metrics(trust->is_lower_bound), "scope_widened",
				   trust->scope_widened, "from_user_space", trust->from_user_space,
				   "gpu_device_wide", trust->gpu_is_device_wide, "gc_source",
				   trust->gc_source, "import_source", trust->import_source, "notes",
				   strings_json(trust->notes, 0));
	if (trust->allocation_source)
		json_object_set_new(object, "allocation_source",
				    json_string(allocation_source_names[trust->allocation_source]));
	if (trust->cost_sec[COST_CLOCK] > 0) {
		json_t *costs = json_object();
		for (int cost = 0; cost < COSTS; cost++)
			json_object_set_new(costs, cost_names[cost],
					    figure_json(trust->cost_sec[cost]));
		json_object_set_new(object, "cost_sec", costs);
	}
	if (trust->count_note)
		json_object_set_new(object, "count_note", json_string(trust->count_note));
	if (trust->differences->len)
		json_object_set_new(object, "differences", strings_json(trust->differences, 0));
	return object;
}

static json_t *environment_json(const struct environment *environment)
{
	return json_pack(
		"{ss? ss? ss? ss? ss? sI ss? sf so*}", "profiler", environment->profiler, "python",
		environment->python, "kernel", environment->kernel, "machine", environment->machine,
		"cpu", environment->cpu, "cpu_count", (json_int_t)environment->cpu_count,
		"git_commit", environment->git_commit, "sampling_period_sec",
		environment->sampling_period_sec, "first_period_sec",
		environment->first_period_sec > 0 ? json_real(environment->first_period_sec)
						  : NULL);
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
		json_t *object = json_pack("{sI ss ss* so*}", "pid", (json_int_t)task->id,
					   "command", task->name, "role", task->role, "ending",
					   termination_json(task->termination));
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
		fputs(separator(i), out);
		put_string(out, "{\"file\":", frame->file);
		put_string(out, ",\"function\":", frame->function);
		put_figure(out, ",\"line\":", frame->line);
		if (frame->native)
			put_figure(out, ",\"native\":true,\"offset\":", (double)frame->offset);
		if (frame->compiled)
			fputs(",\"compiled\":true", out);
		fputc('}', out);
	}
	fputs("],\n\"stacks\":[", out);
	for (guint i = 0; i < profile->stacks->len; i++) {
		const struct stack *stack = &g_array_index(profile->stacks, struct stack, i);
		fputs(separator(i), out);
		put_figure(out, "{\"thread\":", stack->thread);
		if (stack->operation)
			put_figure(out, ",\"operation\":", stack->operation - 1);
		put_indexes(out, ",\"frames\":", stack->frames);
		put_figures(out, ",", &stack->figures);
		fputc('}', out);
	}
	fputc(']', out);
}

static void write_operations(const GArray *operations, FILE *out)
{
	if (!operations->len)
		return;
	fputs(",\n\"operations\":[", out);
	for (guint i = 0; i < operations->len; i++) {
		const struct operation *operation = &g_array_index(operations, struct operation, i);
		fputs(separator(i), out);
		put_string(out, "{\"kind\":", operation_kind_names[operation->kind]);
		put_string(out, ",\"name\":", operation->name);
		put_figures(out, ",", &operation->figures);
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

static void write_resident(const struct resident *resident, FILE *out)
{
	if (!resident->peak_mb)
		return;
	put_figure(out, ",\n\"resident\":{\"start_mb\":", resident->start_mb);
	put_figure(out, ",\"peak_mb\":", resident->peak_mb);
	put_figure(out, ",\"end_mb\":", resident->end_mb);
	put_figure(out, ",\"shared_mb\":", resident->shared_mb);
	fputc('}', out);
}

static void write_installed(const struct installed_program *program, FILE *out)
{
	if (program->packages->len || program->launchers->len || program->is_hosted)
		put_json(out, ",\n\"installed\":",
			 json_pack("{so so sb}", "packages", strings_json(program->packages, 0),
				   "launchers", strings_json(program->launchers, 0), "hosted",
				   program->is_hosted));
}

static void write_labels(const GPtrArray *labels, FILE *out)
{
	if (!labels->len)
		return;
	json_t *object = json_object();
	for (guint i = 0; i < labels->len; i++) {
		g_auto(GStrv) pair = g_strsplit(labels->pdata[i], "=", 2);
		json_object_set_new(object, pair[0], json_string(pair[1]));
	}
	put_json(out, ",\n\"labels\":", object);
}

/* Leaves the object open. */
static void begin_object(const struct profile *profile, FILE *out)
{
	put_members(out, "{",
		    json_pack("{si ss so so so so so}", "format", PROFILE_FORMAT, "mode",
			      profile->attached ? "attach" : "launch", "command",
			      strings_json(profile->command, 0), "environment",
			      environment_json(&profile->environment), "trust",
			      trust_json(&profile->trust), "totals",
			      with_figures(json_object(), &profile->totals), "outside",
			      with_figures(json_object(), &profile->outside)));
	if (profile_has_unattributed(profile))
		put_json(out, ",\n\"unattributed\":",
			 with_figures(json_object(), &profile->unattributed));
	write_labels(profile->labels, out);
	write_installed(&profile->installed, out);
	write_resident(&profile->resident, out);
	if (profile->heap)
		put_json(out,
			 profile->is_heap_only ? ",\n\"heap_only\":true,\"heap\":" : ",\n\"heap\":",
			 heap_json(profile->heap));
	write_causes(profile, out);
	write_incidents(profile, out);
	write_tasks(profile, out);
	write_operations(profile->operations, out);
	write_stacks(profile, out);
}

void write_own_summary(const struct profile *profile, FILE *out)
{
	begin_object(profile, out);
	fputc('}', out);
}

void write_own_object(const struct profile *profile, FILE *out)
{
	begin_object(profile, out);
	if (profile->runs)
		put_json(out, ",\n\"runs\":", json_incref(profile->runs));
	put_members(out, ",\n", header_json(profile));
	if (profile->bare_for_scalene)
		fputs(",\"bare_for_scalene\":true", out);
	fputs(",\n\"files\":", out);
	write_sparse_files(profile, out);
	fputc('}', out);
}
