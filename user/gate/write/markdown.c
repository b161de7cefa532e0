#include "gate/write/markdown.h"

#include "gate/wording.h"

/* GitHub refuses a comment of more than 65,536 characters. */
#define MAX_TABLE_BYTES 50000

/* Only in a code span is text safe from becoming a link, a mention or an emoji. */
static void add_code(GString *page, const char *text, bool in_table)
{
	g_autofree char *safe = printable(text);
	g_autoptr(GString) fence = g_string_new("`");
	while (strstr(safe, fence->str))
		g_string_append_c(fence, '`');
	g_autoptr(GString) code = g_string_new(safe);
	if (in_table) {
		/* Some parsers take the first as an escaped backslash, and end the cell there. */
		g_string_replace(code, "\\|", "\\ |", 0);
		g_string_replace(code, "|", "\\|", 0);
	}
	const char *gap = fence->len > 1 ? " " : "";
	if (code->len)
		g_string_append_printf(page, "%s%s%s%s%s", fence->str, gap, code->str, gap,
				       fence->str);
}

/* A sentence of ours, with words of the target's in it. */
static void add_prose(GString *page, const char *text, bool in_table)
{
	g_auto(GStrv) words = g_strsplit(text, " ", -1);
	for (char **word = words; *word; word++) {
		g_string_append(page, word > words ? " " : "");
		if (g_regex_match_simple("^\\(?[-+≥]*[[:alnum:]'→]*(\\.\\d+\\w*)?%?[).,:;]{0,2}\\z",
					 *word, 0, 0))
			g_string_append(page, *word);
		else
			add_code(page, *word, in_table);
	}
}

static void add_row(GString *page, const struct item *item)
{
	g_string_append(page, "| ");
	add_code(page, item->name, true);
	g_string_append(page, item->place[0] ? "<br>" : "");
	add_code(page, item->place, true);
	g_string_append_printf(page, " | %s | ", item->measure);
	add_prose(page, item->amounts, true);
	g_string_append(page, " | ");
	add_prose(page, item->remark, true);
	for (guint i = 0; i < item->clues->len; i++) {
		const struct clue *clue = &g_array_index(item->clues, struct clue, i);
		g_string_append_printf(page, "%s%s at ", i || item->remark[0] ? "<br>" : "",
				       clue->amounts);
		add_code(page, clue->place, true);
		g_string_append_c(page, ' ');
		add_code(page, clue->text, true);
	}
	g_string_append(page, " |\n");
}

static void add_sentences(GString *page, const char *label, const GPtrArray *sentences)
{
	for (guint i = 0; i < sentences->len; i++) {
		g_string_append_printf(page, "%s- **%s:** ", i ? "" : "\n", label);
		add_prose(page, sentences->pdata[i], false);
		g_string_append_c(page, '\n');
	}
}

void verdict_write_markdown(const struct verdict *verdict, const struct report_style *style,
			    FILE *out)
{
	g_autofree char *headline = verdict_headline(verdict);
	g_autofree char *context = verdict_context(verdict);
	g_autoptr(GString) page = g_string_new(NULL);
	g_string_printf(page, "## scalene-bpf %s\n\n%s\n", headline, context);

	g_autoptr(GArray) items = items_of(verdict);
	guint shown = 0;
	for (; shown < items->len && page->len < MAX_TABLE_BYTES; shown++) {
		const struct item *item = &g_array_index(items, struct item, shown);
		if (item_opens_section(items, shown))
			g_string_append_printf(page,
					       "\n### %s\n\n| Code | Metric | Amount | Where |\n"
					       "|---|---|---|---|\n",
					       section_titles[item->section]);
		add_row(page, item);
	}
	if (shown < items->len)
		g_string_append_printf(page, "\n%u more rows are left out.\n", items->len - shown);
	add_sentences(page, "Error", verdict->errors);
	add_sentences(page, "Warning", verdict->warnings);
	fputs(page->str, out);
}
