/* Gives the page its data. page/types.js describes the same from the other side. */
#include "report/html.h"

#include "profile/json_parts.h"
#include "profile/source_blocks.h"
#include "report/findings.h"
#include "report/page.h"
#include "report/text.h"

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
		put_json(out, ",\"name\":", json_string(row->name));
	if (context.first)
		fprintf(out, ",\"context\":[%u,%u]", context.first, context.last);
	if (row->held) {
		fputs(",\"held\":[", out);
		for (guint i = 0; i < row->held->len; i++)
			put_figure(out, i ? "," : "", g_array_index(row->held, struct point, i).mb);
		fputc(']', out);
	}
	if (row->task_names)
		put_json(out, ",\"tasks\":", strings_json(row->task_names, 0));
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
	put_members(out, "{",
		    json_pack("{ss ss? so}", "path", file->path, "warning", file->warning, "text",
			      strings_json(file->text, 0)));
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
			json_array_append_new(fields, json_string(metric_names[metric]));
	return fields;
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
	fputs(",\n\"profile\":", out);
	struct profile without_runs = *profile;
	without_runs.runs = NULL;
	write_our_object(&without_runs, out);
	fputs(",\n\"files\":[", out);
	for (guint i = 0; i < profile->files->len; i++) {
		fputs(separator(i), out);
		write_file(profile->files->pdata[i], out);
	}
	fputs("]}", out);
	page_end(out);
}
