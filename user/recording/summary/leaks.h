/* Decides which lines leak. */
#ifndef SCALENE_RECORDING_SUMMARY_LEAKS_H
#define SCALENE_RECORDING_SUMMARY_LEAKS_H

#include "recording/summary/worksheet.h"

/* Fills profile->leaks and growth, by its coverage and totals. `places` is for frames_of_stack().
 */
void leaks_find(const struct worksheet *sheet, GHashTable *places, struct profile *profile);

#endif
