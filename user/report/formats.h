/* The kinds of file that a profile can be written as. */
#ifndef SCALENE_REPORT_FORMATS_H
#define SCALENE_REPORT_FORMATS_H

#include <stdio.h>

#include "profile/profile.h"
#include "report/text_filter.h"

struct report_style {
	int width;
	bool colour;
	const char *stdout_ending; /* the format of standard output; NULL for text */
	struct text_filter text;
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
