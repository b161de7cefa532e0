/* Machine code that the interpreter makes as it runs: its JIT's, and the trampolines of -X perf. */
#ifndef SCALENE_CAPTURE_SOURCES_GENERATED_CODE_H
#define SCALENE_CAPTURE_SOURCES_GENERATED_CODE_H

#include "capture/process.h"

/* Looks for signs of the JIT in any sample. */
void generated_code_observe(struct process *process, const struct event *sample);
/* Whether the interpreter made the code at a foreign address, and not Numba or the like. */
bool generated_code_is_interpreters(struct process *process, const struct event *tick);

#endif
