/* speedscope's file format: one sampled profile for each thread, all of one weight. */
#ifndef SCALENE_REPORT_STACKS_SPEEDSCOPE_H
#define SCALENE_REPORT_STACKS_SPEEDSCOPE_H

#include "report/formats.h"

void speedscope_write(const struct profile *profile, const struct report_style *style, FILE *out);

#endif
