/* The tables of the lines or functions that have the most of something. */
#ifndef SCALENE_REPORT_TEXT_RANKINGS_H
#define SCALENE_REPORT_TEXT_RANKINGS_H

#include "report/terminal.h"

/* Each writes its tables that have something to say. */
void text_put_hottest(struct terminal *terminal, const struct profile *profile);
void text_put_waits(struct terminal *terminal, const struct profile *profile);
void text_put_memory(struct terminal *terminal, const struct profile *profile);
void text_put_awaits(struct terminal *terminal, const struct profile *profile);
void text_put_gpu(struct terminal *terminal, const struct profile *profile);

#endif
