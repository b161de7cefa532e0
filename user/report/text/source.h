/* The source of files with their figures beside it, and quiet stretches folded away. */
#ifndef SCALENE_REPORT_TEXT_SOURCE_H
#define SCALENE_REPORT_TEXT_SOURCE_H

#include "report/terminal.h"

/* By default, only as many lines as keep the report short. A last line says what is left out. */
void text_put_sources(struct terminal *terminal, const struct profile *profile);

/* A line of source without its line ending, and with tabs expanded. */
char *source_line_text(const struct source_file *file, uint32_t line);

#endif
