/* The busiest of the functions that mypyc or Cython compiled, which have no lines. */
#ifndef SCALENE_REPORT_TEXT_COMPILED_H
#define SCALENE_REPORT_TEXT_COMPILED_H

#include "report/terminal.h"

void text_put_compiled(struct terminal *terminal, const struct profile *profile);

#endif
