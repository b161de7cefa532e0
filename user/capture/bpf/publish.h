/* Tells the BPF programs about a process. */
#ifndef SCALENE_CAPTURE_BPF_PUBLISH_H
#define SCALENE_CAPTURE_BPF_PUBLISH_H

#include "capture/bpf/loader.h"
#include "capture/process.h"

/* Call it again after any change of its probe windows or its code salt. */
void publish_process(struct kernel *kernel, struct process *process);
/* Whether the preloaded library has been heard from since. */
bool publish_is_behind(struct process *process);

#endif
