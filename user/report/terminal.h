/* Writes text in columns, with colour if wanted. All text is made printable on its way out. */
#ifndef SCALENE_REPORT_TERMINAL_H
#define SCALENE_REPORT_TERMINAL_H

#include "report/formats.h"

enum ink {
	INK_PLAIN,
	INK_BOLD,
	INK_FAINT,
	INK_PYTHON,
	INK_NATIVE,
	INK_SYSTEM,
	INK_MEMORY,
	INK_HOT,
	INK_WARNING,
};

struct terminal {
	FILE *out;
	struct report_style style;
	int column;
	int spaces_owed; /* held back, so that no line ends in spaces */
};

/* The columns that printable text takes up. */
int text_width(const char *text);

/* Cuts the text, with a mark, where it would pass the right margin. */
void terminal_put(struct terminal *terminal, enum ink ink, const char *text);
void terminal_put_right(struct terminal *terminal, enum ink ink, const char *text, int width);
/* Pads the text to the width, or cuts it from the left: the end of a path says the most. */
void terminal_put_tail(struct terminal *terminal, enum ink ink, const char *text, int width);
void terminal_pad(struct terminal *terminal, int spaces);
void terminal_end_line(struct terminal *terminal);
/* Writes whole lines, broken between words. */
void terminal_paragraph(struct terminal *terminal, enum ink ink, const char *format, ...)
	G_GNUC_PRINTF(3, 4);

/* These return a new string. */
char *format_seconds(double seconds);
char *format_size(double mb);
/* `points` are struct point. Each mark is the most in its share of them. */
char *format_sparkline(const GArray *points, int width);

#endif
