/* The text report: a summary, the hottest lines and functions, then the annotated source. */
#ifndef SCALENE_REPORT_TEXT_H
#define SCALENE_REPORT_TEXT_H

#include "report/terminal.h"

void text_report_write(const struct profile *profile, const struct report_style *style, FILE *out);

/* Its parts. */
void text_put_summary(struct terminal *terminal, const struct profile *profile);
void text_put_native(struct terminal *terminal, const struct profile *profile);
void text_put_tasks(struct terminal *terminal, const struct profile *profile);
void text_put_trust(struct terminal *terminal, const struct profile *profile);
/* Returns false, having written nothing, if the file has no line worth showing. */
bool text_put_source(struct terminal *terminal, const struct profile *profile,
		     const struct source_file *file);

/* A line of source without its line ending, and with tabs expanded. */
char *source_line_text(const struct source_file *file, uint32_t line);

#endif
