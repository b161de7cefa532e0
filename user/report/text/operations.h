/* The text report's tables of endpoints, background tasks and tests. */
#ifndef SCALENE_REPORT_TEXT_OPERATIONS_H
#define SCALENE_REPORT_TEXT_OPERATIONS_H

#include "report/terminal.h"

/* Writes nothing for a profile that has none. */
void text_put_operations(struct terminal *terminal, const struct profile *profile);

#endif
