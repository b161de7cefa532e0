/*
 * Chooses the few of an agent's services that get probes on libc. To place or remove one, the
 * kernel visits every process that maps the file, so probing them all would cost the square.
 */
#ifndef SCALENE_CAPTURE_ALLOWANCES_H
#define SCALENE_CAPTURE_ALLOWANCES_H

#include "capture/processes.h"

/* As an interval ends: notes how the service has grown, and how much it has run. */
void allowances_note(const struct processes *view);
/* Then, with the views of all services, which it reorders. */
void allowances_give_out(GPtrArray *views);

#endif
