/* The C functions in which the hottest native lines spent their time. */
#ifndef SCALENE_REPORT_TEXT_NATIVE_H
#define SCALENE_REPORT_TEXT_NATIVE_H

#include "report/terminal.h"

void text_put_native(struct terminal *terminal, const struct profile *profile);
/* Points to --native for a compiled tool, whose time is on one line that the table cannot explain.
 */
void text_put_native_advice(struct terminal *terminal, const struct profile *profile);

#endif
