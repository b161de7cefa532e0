#include "profile/json/parts.h"

json_t *with_figures(json_t *object, const struct figures *figures)
{
	for (int metric = 0; metric < METRICS; metric++)
		set_figure(object, metric_table[metric].name, figures->of[metric]);
	return object;
}

void put_figures(FILE *out, const char *before, const struct figures *figures)
{
	for (int metric = 0; metric < METRICS; metric++) {
		if (figures->of[metric] == 0 || figure_round(figures->of[metric]) == 0)
			continue;
		put_string(out, before, metric_table[metric].name);
		put_figure(out, ":", figures->of[metric]);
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

void put_sizes(FILE *out, const char *before, const GArray *points)
{
	fprintf(out, "%s[", before);
	for (guint i = 0; i < points->len; i++)
		put_figure(out, i ? "," : "", g_array_index(points, struct point, i).mb);
	fputc(']', out);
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

static json_t *indexes_json(const GArray *indexes)
{
	json_t *array = json_array();
	for (guint i = 0; i < indexes->len; i++)
		json_array_append_new(array, json_integer(g_array_index(indexes, uint32_t, i)));
	return array;
}

json_t *file_leaks_json(const struct profile *profile, const struct source_file *file)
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

json_t *header_json(const struct profile *profile)
{
	json_t *header = json_pack(
		"{ss sb sb ss? so? so}", "program", profile->program ? profile->program : "",
		"memory", profile->has_memory, "gpu", profile->has_gpu, "max_footprint_fname",
		profile->peak_file, "max_footprint_lineno",
		profile->peak_file ? figure_json((double)profile->peak_line) : NULL, "samples",
		points_json(profile->footprint));
	set_figure(header, "elapsed_time_sec", profile->elapsed_sec);
	set_figure(header, "start_time_absolute", profile->start_epoch_sec);
	set_figure(header, "start_time_perf", profile->start_monotonic_sec);
	set_figure(header, "max_footprint_python_fraction", profile->peak_python_fraction);
	return header;
}
