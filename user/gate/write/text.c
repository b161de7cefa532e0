#include "gate/write/text.h"

#include "gate/wording.h"
#include "report/terminal.h"

static void put_line(struct terminal *terminal, enum ink ink, int indent, const char *text)
{
	terminal_pad(terminal, indent);
	terminal_put(terminal, ink, text);
	terminal_end_line(terminal);
}

static void put_item(struct terminal *terminal, const struct item *item)
{
	g_autofree char *paragraph = item_paragraph(item);
	g_auto(GStrv) lines = g_strsplit(paragraph, "\n", -1);
	for (char **line = lines; *line; line++)
		put_line(terminal,
			 line > lines                   ? INK_FAINT
			 : section_fails(item->section) ? INK_HOT
							: INK_PLAIN,
			 2, *line);
}

static void put_sentences(struct terminal *terminal, const char *label, const GPtrArray *sentences)
{
	if (sentences->len)
		terminal_end_line(terminal);
	for (guint i = 0; i < sentences->len; i++) {
		terminal_put(terminal, INK_WARNING, label);
		put_line(terminal, INK_PLAIN, 1, sentences->pdata[i]);
	}
}

void verdict_write_text(const struct verdict *verdict, const struct report_style *style, FILE *out)
{
	/* This is read in CI logs, where a line that is cut or broken cannot be searched for. */
	struct terminal terminal = { .out = out,
				     .style = { .width = INT_MAX, .colour = style->colour } };
	g_autofree char *headline = verdict_headline(verdict);
	g_autofree char *context = verdict_context(verdict);
	put_line(&terminal, verdict_result(verdict) == RESULT_PASS ? INK_BOLD : INK_HOT, 0,
		 headline);
	if (context[0])
		put_line(&terminal, INK_PLAIN, 0, context);

	g_autoptr(GArray) items = items_of(verdict);
	for (guint i = 0; i < items->len; i++) {
		const struct item *item = &g_array_index(items, struct item, i);
		if (item_opens_section(items, i)) {
			terminal_end_line(&terminal);
			put_line(&terminal, INK_BOLD, 0, section_titles[item->section]);
		}
		put_item(&terminal, item);
	}
	if (out != stdout) /* where they have been printed already, on stderr */
		put_sentences(&terminal, "Error:", verdict->errors);
	put_sentences(&terminal, "Warning:", verdict->warnings);
}
