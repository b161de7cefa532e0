/* A self-contained HTML page: embedded styles and scripts around one JSON value. */
#ifndef SCALENE_REPORT_PAGE_PAGE_H
#define SCALENE_REPORT_PAGE_PAGE_H

#include <stdio.h>

#include "util/embedded.h"

/*
 * Writes all that comes before the data: the files of page/shared/, then the .css and .js files in
 * `own`, in their order. The scripts make up one module, which runs once the data has been read.
 * The caller then writes one value with profile/json_stream.h, and calls page_end().
 */
void page_begin(FILE *out, const char *title, const struct embedded_file *own);
void page_end(FILE *out);

#endif
