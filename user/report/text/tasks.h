/* The busiest processes and threads, each with the line that it was mostly on. */
#ifndef SCALENE_REPORT_TEXT_TASKS_H
#define SCALENE_REPORT_TEXT_TASKS_H

#include "report/terminal.h"

void text_put_tasks(struct terminal *terminal, const struct profile *profile);

#endif
