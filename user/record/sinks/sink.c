#include "record/sinks/sink.h"

#define DEFAULT_WIDTH 132

void document_print(const struct document *document, const char *name, struct report_style style,
		    FILE *out)
{
	style.width = style.width ? style.width : DEFAULT_WIDTH;
	if (!document->profile) {
		document->print(document->subject, name, &style, out);
		return;
	}
	if (strcmp(name, "-") == 0)
		name = style.stdout_ending ? style.stdout_ending : ".txt";
	format_for(name)->write(document->profile, &style, out);
}
