#include "gate/write/junit.h"

#include "gate/wording.h"

struct suite {
	GString *cases;
	unsigned tests, failures, errors, skipped;
};

/* Keeps line breaks. */
static char *escaped(const char *text)
{
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	for (char **line = lines; *line; line++) {
		g_autofree char *raw = *line;
		*line = printable(raw);
	}
	g_autofree char *joined = g_strjoinv("\n", lines);
	g_autoptr(GString) safe = g_string_new(joined);
	/* XML has no way to write these two. */
	g_string_replace(safe, "\xef\xbf\xbe", "\xef\xbf\xbd", 0);
	g_string_replace(safe, "\xef\xbf\xbf", "\xef\xbf\xbd", 0);
	return g_markup_escape_text(safe->str, -1);
}

/* `tag` is NULL for a case that passed. */
static void add_case(struct suite *suite, const char *group, const char *name, const char *tag,
		     const char *text)
{
	g_autofree char *safe_group = escaped(group);
	g_autofree char *safe_name = escaped(name);
	g_autofree char *safe_text = escaped(text);
	g_string_append_printf(suite->cases,
			       "    <testcase classname=\"%s\" name=\"%s\" time=\"0\">\n",
			       safe_group, safe_name);
	if (tag)
		g_string_append_printf(suite->cases, "      <%s message=\"%.*s\">%s</%s>\n", tag,
				       (int)strcspn(safe_text, "\n"), safe_text, safe_text, tag);
	else
		g_string_append_printf(suite->cases, "      <system-out>%s</system-out>\n",
				       safe_text);
	g_string_append(suite->cases, "    </testcase>\n");
	suite->tests++;
	suite->failures += g_strcmp0(tag, "failure") == 0;
	suite->errors += g_strcmp0(tag, "error") == 0;
	suite->skipped += g_strcmp0(tag, "skipped") == 0;
}

static void add_comparison(struct suite *suite, const struct verdict *verdict)
{
	g_autofree char *headline = verdict_headline(verdict);
	g_autofree char *context = verdict_context(verdict);
	g_autoptr(GString) text = g_string_new(NULL);
	for (guint i = 0; i < verdict->errors->len; i++)
		g_string_append_printf(text, "%s\n", (char *)verdict->errors->pdata[i]);
	g_string_append_printf(text, "%s\n%s", headline, context);
	for (guint i = 0; i < verdict->warnings->len; i++)
		g_string_append_printf(text, "\nWarning: %s", (char *)verdict->warnings->pdata[i]);
	add_case(suite, "scalene-bpf", "the profiles can be judged",
		 verdict->errors->len ? "error" : NULL, text->str);
}

void verdict_write_junit(const struct verdict *verdict, const struct report_style *style, FILE *out)
{
	g_autoptr(GString) cases = g_string_new(NULL);
	struct suite suite = { .cases = cases };
	add_comparison(&suite, verdict);
	g_autoptr(GArray) items = items_of(verdict);
	for (guint i = 0; i < items->len; i++) {
		const struct item *item = &g_array_index(items, struct item, i);
		/* GitLab drops a case that has the name of another. */
		g_autofree char *name = g_strdup_printf(
			"%s: %s", item->name, item->budget ? item->budget : item->measure);
		g_autofree char *text = item_paragraph(item);
		const char *tag = item->section <= SECTION_UNCHECKED ? "skipped" : NULL;
		if (section_fails(item->section) && !verdict->comparison->policy->run.report_only)
			tag = "failure";
		add_case(&suite, item->path ? item->path : "scalene-bpf", name, tag, text);
	}
	g_autofree char *counts =
		g_strdup_printf("name=\"scalene-bpf\" tests=\"%u\" failures=\"%u\" errors=\"%u\"",
				suite.tests, suite.failures, suite.errors);
	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites %s>\n"
		"  <testsuite %s skipped=\"%u\">\n%s  </testsuite>\n</testsuites>\n",
		counts, counts, suite.skipped, cases->str);
}
