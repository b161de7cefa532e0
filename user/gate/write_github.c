/* Workflow commands, which GitHub Actions shows beside the lines of a pull request. */
#include <stdlib.h>

#include "gate/formats.h"
#include "gate/wording.h"

/* `special` are the characters that would end this part of a command. */
static void put_escaped(FILE *out, const char *text, const char *special)
{
	for (const char *at = text; *at; at++)
		if (strchr(special, *at))
			fprintf(out, "%%%02X", (unsigned)*at);
		else
			fputc(*at, out);
}

static void put_property(FILE *out, const char *before, const char *value)
{
	g_autofree char *safe = printable(value);
	fputs(before, out);
	put_escaped(out, safe, "%:,");
}

static void put_message(FILE *out, const char *printable_lines)
{
	fputs("::", out);
	put_escaped(out, printable_lines, "%\n");
	fputc('\n', out);
}

static void put_sentence(FILE *out, const char *level, const char *text)
{
	g_autofree char *safe = printable(text);
	fprintf(out, "::%s title=scalene-bpf", level);
	put_message(out, safe);
}

static void put_item(FILE *out, const char *level, const struct item *item)
{
	g_autofree char *title = g_strdup_printf("%s: %s", item->name, item->measure);
	g_autofree char *paragraph = item_paragraph(item);
	fprintf(out, "::%s ", level);
	if (item->path) {
		/* The file must be named from the root of the repository. */
		g_autofree char *whole = g_canonicalize_filename(item->path, NULL);
		const char *workspace = getenv("GITHUB_WORKSPACE");
		put_property(out, "file=", workspace ? path_within(whole, workspace) : item->path);
		fprintf(out, ",line=%u,", MAX(item->line, 1));
	}
	put_property(out, "title=", title);
	put_message(out, paragraph);
}

void verdict_write_github(const struct verdict *verdict, const struct report_style *style,
			  FILE *out)
{
	g_autoptr(GArray) items = items_of(verdict);
	for (guint i = 0; i < items->len; i++) {
		const struct item *item = &g_array_index(items, struct item, i);
		if (section_fails(item->section))
			put_item(out, verdict->policy->report_only ? "warning" : "error", item);
		else if (item->section == SECTION_UNSURE)
			put_item(out, "notice", item);
	}
	for (guint i = 0; i < verdict->errors->len; i++)
		put_sentence(out, "error", verdict->errors->pdata[i]);
	for (guint i = 0; i < verdict->warnings->len; i++)
		put_sentence(out, "warning", verdict->warnings->pdata[i]);
	g_autofree char *headline = verdict_headline(verdict);
	g_autofree char *context = verdict_context(verdict);
	g_autofree char *summary = g_strdup_printf("%s. %s", headline, context);
	put_sentence(out, "notice", g_strchomp(summary));
}
