/* The processes, threads and stacks of a profile. */
#ifndef SCALENE_RECORDING_SUMMARY_TASK_ROWS_H
#define SCALENE_RECORDING_SUMMARY_TASK_ROWS_H

#include "recording/summary/worksheet.h"

/* `places` is as for frames_of_stack(). */
void task_rows_add(const struct worksheet *sheet, GHashTable *places, struct profile *profile);

#endif
