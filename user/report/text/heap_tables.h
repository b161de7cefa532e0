/* The text report's tables of what is in memory, and what holds it. */
#ifndef SCALENE_REPORT_TEXT_HEAP_TABLES_H
#define SCALENE_REPORT_TEXT_HEAP_TABLES_H

#include "report/terminal.h"

/* A brief one has only the holders, and the blocks of C code if those are many. */
void text_put_heap(struct terminal *terminal, const struct heap *heap, bool is_brief);

#endif
