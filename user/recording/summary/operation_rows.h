/* The profile's operations. */
#ifndef SCALENE_RECORDING_SUMMARY_OPERATION_ROWS_H
#define SCALENE_RECORDING_SUMMARY_OPERATION_ROWS_H

#include "recording/summary/worksheet.h"

/* Returns a table from struct recorded_operation to what a struct stack has for it. */
GHashTable *operation_rows_add(const struct worksheet *sheet, struct profile *profile);

#endif
