#include "profile/json/sparse_files.h"

#include "profile/json/parts.h"

static bool have_same_times(const GArray *first, const GArray *second)
{
	bool same = first->len == second->len;
	for (guint i = 0; same && i < first->len; i++)
		same = g_array_index(first, struct point, i).time_ns ==
		       g_array_index(second, struct point, i).time_ns;
	return same;
}

/* What a row has besides figures, as one more element. */
static void write_rest(const struct profile *profile, const struct row *row, FILE *out)
{
	if (!row->name && !row->held && !row->task_names && !row->native_leaves)
		return;
	json_t *rest = json_pack(
		"{ss* so* so*}", "name", row->name, "async_task_names",
		row->task_names ? strings_json(row->task_names, 0) : NULL, "native_leaves",
		row->native_leaves ? native_leaves_json(row->native_leaves) : NULL);
	bool is_in_step = row->held && have_same_times(row->held, profile->footprint);
	if (row->held && !is_in_step)
		json_object_set_new(rest, "held_samples", points_json(row->held));
	const char *held_key = json_object_size(rest) ? ",\"held\":" : "\"held\":";
	put_members(out, ",{", rest);
	if (is_in_step)
		put_sizes(out, held_key, row->held);
	fputc('}', out);
}

static void write_table(const struct profile *profile, const char *key, const GArray *rows,
			FILE *out)
{
	struct figures sum = { 0 };
	for (guint i = 0; i < rows->len; i++)
		for (int metric = 0; metric < METRICS; metric++)
			sum.of[metric] +=
				figure_round(g_array_index(rows, struct row, i).figures.of[metric]);
	fprintf(out, ",\n\"%s\":[[\"lineno\"", key);
	for (int metric = 0; metric < METRICS; metric++)
		if (sum.of[metric] != 0)
			put_string(out, ",", metric_table[metric].name);
	for (guint i = 0; i < rows->len; i++) {
		const struct row *row = &g_array_index(rows, struct row, i);
		put_figure(out, "],\n[", row->line);
		for (int metric = 0; metric < METRICS; metric++)
			if (sum.of[metric] != 0)
				put_figure(out, ",", row->figures.of[metric]);
		write_rest(profile, row, out);
	}
	fputs("]]", out);
}

void write_sparse_files(const struct profile *profile, FILE *out)
{
	fputc('[', out);
	for (guint i = 0; i < profile->files->len; i++) {
		const struct source_file *file = profile->files->pdata[i];
		fputs(separator(i), out);
		put_members(out, "{",
			    json_pack("{ss ss? so}", "path", file->path, "source_warning",
				      file->warning, "leaks", file_leaks_json(profile, file)));
		put_strings(out, ",\"text\":", file->text);
		write_table(profile, "lines", file->lines, out);
		write_table(profile, "functions", file->functions, out);
		fputc('}', out);
	}
	fputc(']', out);
}
