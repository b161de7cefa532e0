/* The memory that is in RAM and has no owner, and whether it grows. */
#ifndef SCALENE_RECORDING_SUMMARY_UNATTRIBUTED_H
#define SCALENE_RECORDING_SUMMARY_UNATTRIBUTED_H

#include "recording/summary/worksheet.h"

struct figures unattributed_figures(const struct worksheet *sheet);
/* Call it once the leaks have been found. */
void unattributed_add_growth(const struct worksheet *sheet, struct profile *profile);

#endif
