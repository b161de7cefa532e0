/* The kinds of file that a profile can be written as. */
#ifndef SCALENE_REPORT_FORMATS_H
#define SCALENE_REPORT_FORMATS_H

#include <stdio.h>

#include "profile/profile.h"
#include "report/stacks/weights.h"
#include "report/text/filter.h"

struct place {
	const char *file;
	uint32_t line;
};

struct report_style {
	int width;
	bool colour;
	const char *stdout_ending; /* the format of standard output; NULL for text */
	struct text_filter text;
	struct weight weight; /* all zero for the format's own choice */
	struct place callers; /* with a file, the text is the stacks that lead there */
};

struct format {
	const char *ending;
	/* A failed write shows in ferror(out). */
	void (*write)(const struct profile *profile, const struct report_style *style, FILE *out);
};

/* The format that a file name's ending asks for, or NULL. */
const struct format *format_for(const char *path);
/* The endings, as a list for a message. */
char *format_endings(void);

#endif
