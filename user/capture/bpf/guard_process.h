/* The guard's own side. guard.h says what it is for. */
#ifndef SCALENE_CAPTURE_BPF_GUARD_PROCESS_H
#define SCALENE_CAPTURE_BPF_GUARD_PROCESS_H

#include "capture/bpf/guard_protocol.h"

/* Carries out the orders that come on `fd` until it is closed. Call it in a new process. */
G_GNUC_NORETURN void guard_process_run(int fd, const int *program_fds, unsigned count,
				       struct guard_clocks clocks);

#endif
