/* Folded stacks, as flamegraph.pl reads them: "outer;inner 123" on each line. */
#ifndef SCALENE_REPORT_STACKS_FOLDED_H
#define SCALENE_REPORT_STACKS_FOLDED_H

#include "report/formats.h"

void folded_write(const struct profile *profile, const struct report_style *style, FILE *out);

#endif
