/* The text report: a summary, findings, tables, then the annotated source. */
#ifndef SCALENE_REPORT_TEXT_TEXT_H
#define SCALENE_REPORT_TEXT_TEXT_H

#include "report/terminal.h"

void text_report_write(const struct profile *profile, const struct report_style *style, FILE *out);

#endif
