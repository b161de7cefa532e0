/* view --callers: the stacks that lead to one line, each with what was spent at and below it. */
#ifndef SCALENE_REPORT_TEXT_CALLERS_H
#define SCALENE_REPORT_TEXT_CALLERS_H

#include "report/formats.h"

/* Fails, saying what the profile has instead, unless stacks go through exactly one such line. */
bool callers_check(const struct profile *profile, struct place place, GError **error);
/* The line is style->callers. */
void callers_write(const struct profile *profile, const struct report_style *style, FILE *out);

#endif
