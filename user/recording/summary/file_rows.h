/* The files of a profile, with their lines and functions. */
#ifndef SCALENE_RECORDING_SUMMARY_FILE_ROWS_H
#define SCALENE_RECORDING_SUMMARY_FILE_ROWS_H

#include "recording/summary/worksheet.h"

void file_rows_add(const struct worksheet *sheet, struct profile *profile);

#endif
