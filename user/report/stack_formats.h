/* The reports that hold stacks and no source listing. docs/formats.md describes them. */
#ifndef SCALENE_REPORT_STACK_FORMATS_H
#define SCALENE_REPORT_STACK_FORMATS_H

#include "report/formats.h"

void folded_write(const struct profile *profile, const struct report_style *style, FILE *out);
void speedscope_write(const struct profile *profile, const struct report_style *style, FILE *out);
void pprof_write(const struct profile *profile, const struct report_style *style, FILE *out);

/* Fails, saying what the profile has instead, unless some stack goes through exactly one such line.
 */
bool callers_check(const struct profile *profile, struct place place, GError **error);
/* The stacks that lead to style->callers, as text. */
void callers_write(const struct profile *profile, const struct report_style *style, FILE *out);

#endif
