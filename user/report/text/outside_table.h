/* What had no frame in scope: a line of the summary, and a table by package and function. */
#ifndef SCALENE_REPORT_TEXT_OUTSIDE_TABLE_H
#define SCALENE_REPORT_TEXT_OUTSIDE_TABLE_H

#include "report/terminal.h"

/* The summary's sentence, or NULL if too little is outside. */
char *format_outside(const struct profile *profile);
/* Whether it has enough of the CPU time to come before the lines in scope. */
bool outside_leads(const struct profile *profile);
void text_put_outside(struct terminal *terminal, const struct profile *profile);

#endif
