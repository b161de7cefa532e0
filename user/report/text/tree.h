/* The call trees of the text report. Each is left out if the other tables say all that it would. */
#ifndef SCALENE_REPORT_TEXT_TREE_H
#define SCALENE_REPORT_TEXT_TREE_H

#include "report/terminal.h"

/* By CPU time, or by the weight that --metric gives. */
void text_put_tree(struct terminal *terminal, const struct profile *profile);
/* Of the waits in scope. */
void text_put_wait_tree(struct terminal *terminal, const struct profile *profile);
/* For the summary: the calls among which most of the CPU time first divides, or NULL. */
char *format_phases(const struct terminal *terminal, const struct profile *profile);

#endif
