/* The leaks and the growth that show only across intervals. */
#ifndef SCALENE_RECORDING_SUMMARY_SLOW_LEAK_ROWS_H
#define SCALENE_RECORDING_SUMMARY_SLOW_LEAK_ROWS_H

#include "recording/summary/worksheet.h"

/* After those of the interval itself. `places` is as for frames_of_stack(). */
void slow_leak_rows_add(const struct worksheet *sheet, GHashTable *places, struct profile *profile);

#endif
