#include "report/html.h"

#include "report/text.h"

void html_report_write(const struct profile *profile, const struct report_style *style, FILE *out)
{
	g_autofree char *text = NULL;
	size_t size = 0;
	FILE *buffer = open_memstream(&text, &size);
	text_report_write(profile, &(struct report_style){ .width = style->width }, buffer);
	fclose(buffer);
	g_autofree char *escaped = g_markup_escape_text(text, -1);
	fprintf(out, "<!doctype html><meta charset=utf-8><pre>%s</pre>\n", escaped);
}
