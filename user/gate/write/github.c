#include "gate/write/github.h"

#include <math.h>
#include <stdlib.h>

#include "gate/wording.h"

/* Of each level, GitHub shows only the first that a step prints. The rest reach only its log. */
#define SHOWN_OF_A_LEVEL 10

enum level {
	LEVEL_ERROR,
	LEVEL_WARNING,
	LEVEL_NOTICE,
	LEVELS
};

static const char *const level_names[LEVELS] = { "error", "warning", "notice" };

struct annotation {
	enum level level;
	const struct item *item; /* or NULL for a sentence */
	const char *sentence;
};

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

static void add_sentences(GArray *annotations, enum level level, const GPtrArray *sentences)
{
	for (guint i = 0; i < sentences->len; i++) {
		struct annotation annotation = { level, .sentence = sentences->pdata[i] };
		g_array_append_val(annotations, annotation);
	}
}

static void add_items(GArray *annotations, enum level of_failures, const GArray *items)
{
	for (guint i = 0; i < items->len; i++) {
		const struct item *item = &g_array_index(items, struct item, i);
		bool fails = section_fails(item->section);
		struct annotation annotation = { fails ? of_failures : LEVEL_NOTICE, .item = item };
		if (fails || item->section == SECTION_UNSURE)
			g_array_append_val(annotations, annotation);
	}
}

/* A sentence bears on all the rest. A rise of the whole run only repeats those of its functions. */
static double importance(const struct annotation *annotation)
{
	const struct item *item = annotation->item;
	if (!item)
		return INFINITY;
	return item->path || item->budget ? item->excess : item->excess - 1;
}

static int worst_first(const void *left, const void *right)
{
	return COMPARE(importance(right), importance(left));
}

static void put_count_of_rest(FILE *out, enum level level, unsigned count)
{
	g_autofree char *text = g_strdup_printf(
		"%u more %ss follow in this step's log: GitHub shows only %d, and the worst came "
		"first.",
		count, level_names[level], SHOWN_OF_A_LEVEL);
	put_sentence(out, level_names[level], text);
}

static void put_annotations(FILE *out, GArray *annotations)
{
	unsigned totals[LEVELS] = { 0 };
	bool are_too_many = false;
	for (guint i = 0; i < annotations->len; i++)
		are_too_many |= ++totals[g_array_index(annotations, struct annotation, i).level] >
				SHOWN_OF_A_LEVEL;
	if (are_too_many)
		g_array_sort(annotations, worst_first);

	unsigned printed[LEVELS] = { 0 };
	for (guint i = 0; i < annotations->len; i++) {
		struct annotation annotation = g_array_index(annotations, struct annotation, i);
		enum level level = annotation.level;
		if (++printed[level] == SHOWN_OF_A_LEVEL && totals[level] > SHOWN_OF_A_LEVEL)
			put_count_of_rest(out, level, totals[level] - (SHOWN_OF_A_LEVEL - 1));
		if (annotation.item)
			put_item(out, level_names[level], annotation.item);
		else
			put_sentence(out, level_names[level], annotation.sentence);
	}
}

void verdict_write_github(const struct verdict *verdict, const struct report_style *style,
			  FILE *out)
{
	g_autoptr(GArray) items = items_of(verdict);
	g_autofree char *headline = verdict_headline(verdict);
	g_autofree char *context = verdict_context(verdict);
	g_autofree char *summary = g_strchomp(g_strdup_printf("%s. %s", headline, context));

	g_autoptr(GArray) annotations = g_array_new(FALSE, FALSE, sizeof(struct annotation));
	add_items(annotations,
		  verdict->comparison->policy->run.report_only ? LEVEL_WARNING : LEVEL_ERROR,
		  items);
	add_sentences(annotations, LEVEL_ERROR, verdict->errors);
	add_sentences(annotations, LEVEL_WARNING, verdict->warnings);
	struct annotation last = { LEVEL_NOTICE, .sentence = summary };
	g_array_append_val(annotations, last);
	put_annotations(out, annotations);
}
