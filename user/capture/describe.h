/* The parts of a profile that are not figures: where it was taken, and on what terms. */
#ifndef SCALENE_CAPTURE_DESCRIBE_H
#define SCALENE_CAPTURE_DESCRIBE_H

#include "capture/process.h"

/* Keeps the command and the interpreter, if they are the capture's first. */
void describe_interpreter(struct process *process);

void describe_host(struct environment *environment);

/* Returns a new profile with all that is known of the run, but for its figures. */
struct profile *describe_run(struct context *context);
/* Says what the options, and switching off, have left out of the figures. */
void describe_omissions(const struct context *context, struct profile *profile);

#endif
