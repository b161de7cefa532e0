/* The first and last paragraphs of the text report: the whole run, and how far to trust it. */
#ifndef SCALENE_REPORT_TEXT_SUMMARY_H
#define SCALENE_REPORT_TEXT_SUMMARY_H

#include "report/terminal.h"

void text_put_summary(struct terminal *terminal, const struct profile *profile);
void text_put_trust(struct terminal *terminal, const struct profile *profile);

#endif
