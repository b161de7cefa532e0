/* How the program ended: the processes that the user named, whether or not they run Python. */
#ifndef SCALENE_CAPTURE_PROGRAM_END_H
#define SCALENE_CAPTURE_PROGRAM_END_H

#include "capture/process.h"

void program_end_watch(struct context *context, pid_t pid);
/* For any process, as we stop following it. */
void program_end_note(const struct process *process);
/* The worst so far in this recording. */
struct termination program_end_of(struct context *context);

#endif
