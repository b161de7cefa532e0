/* Fits the scope to what a process was started to run. */
#ifndef SCALENE_CAPTURE_ENTRY_H
#define SCALENE_CAPTURE_ENTRY_H

#include "capture/process.h"

/* Call it once the process runs Python. */
void entry_learn(struct process *process, bool has_python_parent);

#endif
