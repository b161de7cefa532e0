/* Gives the page its data. page/types.js describes the same from the other side. */
#include "report/page/html.h"

#include "profile/file_names.h"
#include "profile/json/own_object.h"
#include "profile/json/parts.h"
#include "profile/outside.h"
#include "profile/packages.h"
#include "profile/source_blocks.h"
#include "report/findings.h"
#include "report/page/page.h"
#include "report/text/summary.h"

/* Wide enough that no paragraph is broken. */
#define UNBROKEN_WIDTH 100000

extern const struct embedded_file report_page_files[];

/* The paragraphs with which the text report ends. */
static json_t *trust_json(const struct profile *profile)
{
	g_autofree char *text = NULL;
	size_t size = 0;
	struct terminal terminal = { .out = open_memstream(&text, &size),
				     .style.width = UNBROKEN_WIDTH };
	text_put_trust(&terminal, profile);
	fclose(terminal.out);
	return json_string(g_strchomp(text));
}

static json_t *leaks_json(const struct profile *profile)
{
	json_t *leaks = json_array();
	for (guint i = 0; i < profile->leaks->len; i++) {
		const struct leak *leak = &g_array_index(profile->leaks, struct leak, i);
		json_array_append_new(leaks, json_pack("{ss sI so so ss}", "file", leak->file,
						       "line", (json_int_t)leak->line, "likelihood",
						       figure_json(leak->likelihood), "rate",
						       figure_json(leak->mb_per_sec), "evidence",
						       leak->evidence));
	}
	return leaks;
}

/* The function that a row is or is in; failing that, its outermost loop. */
static struct line_span context_of(const struct source_file *file, const struct line_blocks *blocks,
				   const struct row *row)
{
	/* A function's row is on its first decorator. */
	for (uint32_t line = row->line; row->name && line <= file->text->len; line++)
		if (blocks[line].function.first == line)
			return (struct line_span){ row->line, blocks[line].function.last };
	const struct line_blocks *around = &blocks[MIN(row->line, file->text->len)];
	return around->function.first ? around->function : around->outermost_loop;
}

static void write_row(const struct row *row, struct line_span context, FILE *out)
{
	fprintf(out, "{\"line\":%u,\"figures\":{", row->line);
	put_figures(out, "", &row->figures);
	fputc('}', out);
	if (row->name)
		put_string(out, ",\"name\":", row->name);
	if (context.first)
		fprintf(out, ",\"context\":[%u,%u]", context.first, context.last);
	if (row->held)
		put_sizes(out, ",\"held\":", row->held);
	if (row->task_names)
		put_strings(out, ",\"tasks\":", row->task_names);
	if (row->native_leaves)
		put_json(out, ",\"leaves\":", native_leaves_json(row->native_leaves));
	fputc('}', out);
}

static void write_rows(const struct source_file *file, const struct line_blocks *blocks,
		       const GArray *rows, FILE *out)
{
	for (guint i = 0; i < rows->len; i++) {
		const struct row *row = &g_array_index(rows, struct row, i);
		fputs(separator(i), out);
		write_row(row, context_of(file, blocks, row), out);
	}
}

static void write_file(const struct source_file *file, FILE *out)
{
	g_autofree struct line_blocks *blocks = source_blocks(file->text);
	put_members(out, "{", json_pack("{ss ss?}", "path", file->path, "warning", file->warning));
	put_strings(out, ",\"text\":", file->text);
	fputs(",\"lines\":[", out);
	write_rows(file, blocks, file->lines, out);
	fputs("],\"functions\":[", out);
	write_rows(file, blocks, file->functions, out);
	fputs("]}", out);
}

static json_t *weight_json(struct weight weight)
{
	json_t *fields = json_array();
	for (int metric = 0; metric < METRICS; metric++)
		if (weight.metrics >> metric & 1)
			json_array_append_new(fields, json_string(metric_table[metric].name));
	return fields;
}

static json_t *metrics_json(void)
{
	static const char *const units[] = {
		[UNIT_SECONDS] = "seconds", [UNIT_MB] = "mb", [UNIT_COUNT] = "count"
	};
	json_t *metrics = json_object();
	for (const struct metric_info *info = metric_table; info < metric_table + METRICS; info++)
		json_object_set_new(metrics, info->name,
				    json_pack("{ss sb sb ss? ss? si ss}", "unit", units[info->unit],
					      "addsUp", metric_adds_up(info), "isError",
					      info->combination == COMBINE_ERROR, "heading",
					      info->heading.page, "flame", info->flame.name, "hue",
					      info->flame.hue, "meaning",
					      info->meaning ? info->meaning : info->name));
	return metrics;
}

static json_t *heap_parts_json(void)
{
	json_t *labels = json_object();
	for (int part = 0; part < HEAP_PARTS; part++)
		json_object_set_new(labels, heap_part_words[part].name,
				    json_string(heap_part_words[part].label));
	return labels;
}

static void write_name(const struct file_names *names, const char *path, GHashTable *written,
		       FILE *out)
{
	if (!g_hash_table_add(written, (void *)path))
		return;
	g_autofree char *package = package_of(path);
	fputs(separator(g_hash_table_size(written) - 1), out);
	put_string(out, "[", path);
	put_string(out, ",", file_name(names, path));
	if (package)
		put_string(out, ",", package);
	fputc(']', out);
}

/* What the text report calls each file, and its package. */
static void write_names(const struct profile *profile, FILE *out)
{
	SCOPED_FILE_NAMES *names = file_names_create(profile);
	g_autoptr(GHashTable) written = g_hash_table_new(g_str_hash, g_str_equal);
	fputs(",\n\"names\":[", out);
	for (guint i = 0; i < profile->files->len; i++)
		write_name(names, ((const struct source_file *)profile->files->pdata[i])->path,
			   written, out);
	for (guint i = 0; i < profile->frames->len; i++)
		if (!profile_frame(profile, i)->native)
			write_name(names, profile_frame(profile, i)->file, written, out);
	fputc(']', out);
}

static void write_outside_frames(const struct profile *profile, FILE *out)
{
	g_autofree int64_t *frames = outside_frames(profile);
	fputs(",\n\"outsideFrames\":[", out);
	for (guint i = 0; i < profile->stacks->len; i++)
		fprintf(out, "%s%" G_GINT64_FORMAT, i ? "," : "", frames[i]);
	fputc(']', out);
}

void html_report_write(const struct profile *profile, const struct report_style *style, FILE *out)
{
	g_autofree char *command = format_command(profile);
	g_autofree char *title = g_strdup_printf("%s · scalene-bpf", command);
	g_autoptr(GPtrArray) findings = findings_of(profile);
	page_begin(out, title, report_page_files);
	put_members(out, "{",
		    json_pack("{ss so so sb sb so so so so so}", "command", command, "elapsed",
			      figure_json(profile->elapsed_sec), "started",
			      figure_json(profile->start_epoch_sec), "hasMemory",
			      profile->has_memory, "hasGpu", profile->has_gpu, "findings",
			      strings_json(findings, 0), "trust", trust_json(profile), "leaks",
			      leaks_json(profile), "footprint", points_json(profile->footprint),
			      "firstWeight", weight_json(weight_or_cpu(style->weight))));
	put_json(out, ",\n\"metrics\":", metrics_json());
	put_json(out, ",\n\"heapParts\":", heap_parts_json());
	write_names(profile, out);
	write_outside_frames(profile, out);
	fputs(",\n\"profile\":", out);
	write_own_summary(profile, out);
	fputs(",\n\"files\":[", out);
	for (guint i = 0; i < profile->files->len; i++) {
		fputs(separator(i), out);
		write_file(profile->files->pdata[i], out);
	}
	fputs("]}", out);
	page_end(out);
}
