#include "profile/json/scalene_files.h"

#include <math.h>

#include "profile/json/parts.h"
#include "profile/json/scalene.h"
#include "profile/source_blocks.h"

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

/* What lines and functions have in common, less their number and text. */
static json_t *row_json(const struct profile *profile, GHashTable *cpu_times, const struct row *row)
{
	const double *of = row->figures.of;
	double cpu_sec = figures_cpu_sec(&row->figures);
	json_t *object = with_figures(json_object(), &row->figures);
	set_figure(object, "n_cpu_percent_python", profile_percent(profile, of[PYTHON_SEC]));
	set_figure(object, "n_cpu_percent_c", profile_percent(profile, of[NATIVE_SEC]));
	set_figure(object, "n_sys_percent",
		   profile_percent(profile, of[KERNEL_SEC] + of[IDLE_SEC]));
	set_figure(
		object, "n_core_utilization",
		ratio(cpu_sec, (cpu_sec + of[WAIT_SEC]) * (double)profile->environment.cpu_count));
	/* Scalene wants a whole number, which a mean of runs is not. */
	set_figure(object, metric_table[MALLOCS].name, round(of[MALLOCS]));
	set_figure(object, "n_growth_mb", of[PEAK_MB]);
	set_figure(object, "n_usage_fraction",
		   MIN(ratio(of[MALLOC_MB], profile->totals.of[MALLOC_MB]), 1));
	set_figure(object, "n_python_fraction", MIN(ratio(of[PYTHON_MALLOC_MB], of[MALLOC_MB]), 1));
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
	json_object_set_new(object, "cpu_samples_list", scalene_cpu_samples(cpu_times, row));
	if (row->native_leaves)
		json_object_set_new(object, "native_leaves",
				    native_leaves_json(row->native_leaves));
	return object;
}

/* The members, each after a comma, with which every line that has no figures ends. */
static char *quiet_line_members(void)
{
	g_autoptr(GHashTable) no_times = g_hash_table_new(NULL, NULL);
	json_auto_t *object = row_json(&(struct profile){ 0 }, no_times, &(struct row){ 0 });
	g_autofree char *members = json_dumps(object, JSON_COMPACT | JSON_EMBED);
	return g_strconcat(",", members, NULL);
}

static struct line_span first_of(struct line_span preferred, struct line_span otherwise)
{
	return preferred.first ? preferred : otherwise;
}

static void write_bounds(const struct line_blocks *blocks, uint32_t line, FILE *out)
{
	struct line_span itself = { line, line };
	struct line_span region = first_of(first_of(blocks->loop, blocks->function),
					   first_of(blocks->definition, itself));
	struct line_span loop = first_of(blocks->outermost_loop, itself);
	fprintf(out,
		",\"start_region_line\":%u,\"end_region_line\":%u,\"start_outermost_loop\":%u,"
		"\"end_outermost_loop\":%u,\"start_function_line\":%u,\"end_function_line\":%u",
		region.first, region.last, loop.first, loop.last, blocks->definition.first,
		blocks->definition.last);
}

static void write_lines(const struct profile *profile, GHashTable *cpu_times,
			const struct source_file *file, FILE *out)
{
	/* Scalene's viewers need every line, and most have no figures: encode those once. */
	g_autofree char *quiet = quiet_line_members();
	g_autofree struct line_blocks *blocks = source_blocks(file->text);
	guint next = 0;
	for (guint line = 1; line <= file->text->len; line++) {
		fprintf(out, "%s{\"lineno\":%u", separator(line - 1), line);
		put_string(out, ",\"line\":", file->text->pdata[line - 1]);
		write_bounds(profile->bare_for_scalene ? &(struct line_blocks){ 0 } : &blocks[line],
			     line, out);
		if (next < file->lines->len &&
		    g_array_index(file->lines, struct row, next).line == line)
			put_members(out, ",",
				    row_json(profile, cpu_times,
					     &g_array_index(file->lines, struct row, next++)));
		else
			fputs(quiet, out);
		fputc('}', out);
	}
}

static void write_file(const struct profile *profile, GHashTable *cpu_times,
		       const struct source_file *file, FILE *out)
{
	struct figures totals = source_file_totals(file);
	put_members(out, ":{",
		    json_pack("{so ss? so s[]}", "percent_cpu_time",
			      figure_json(profile_percent(profile, figures_time_sec(&totals))),
			      "source_warning", file->warning, "leaks",
			      file_leaks_json(profile, file), "imports"));
	fputs(",\"functions\":[", out);
	for (guint i = 0; i < file->functions->len; i++) {
		const struct row *row = &g_array_index(file->functions, struct row, i);
		json_t *object =
			json_pack("{sI ss}", "lineno", (json_int_t)row->line, "line", row->name);
		json_object_update_new(object, row_json(profile, cpu_times, row));
		put_json(out, separator(i), object);
	}
	fputs("],\"lines\":[", out);
	write_lines(profile, cpu_times, file, out);
	fputs("]}", out);
}

void scalene_write_files(const struct profile *profile, FILE *out)
{
	g_autoptr(GHashTable) cpu_times = scalene_cpu_times(profile);
	fputc('{', out);
	for (guint i = 0; i < profile->files->len; i++) {
		const struct source_file *file = profile->files->pdata[i];
		put_json(out, separator(i), json_string(file->path));
		write_file(profile, cpu_times, file, out);
	}
	fputc('}', out);
}
