/* Finds the parts of large blocks that were never resident. */
#ifndef SCALENE_CAPTURE_SOURCES_UNTOUCHED_H
#define SCALENE_CAPTURE_SOURCES_UNTOUCHED_H

#include "capture/process.h"

/* Takes each change of the process's ledger, before the recording does. */
void untouched_observe(struct process *process, const struct range *part, enum ledger_cause cause);

#endif
