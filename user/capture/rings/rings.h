/*
 * Takes in the rings of the preloaded library, and hands their events on in the order of time. A
 * method calls it between its own events. Until rings_listen(), the rest do nothing.
 */
#ifndef SCALENE_CAPTURE_RINGS_RINGS_H
#define SCALENE_CAPTURE_RINGS_RINGS_H

#include "capture/processes.h"

/* The socket must outlast the capture. */
void rings_listen(struct processes *processes, int listener);
/* It is readable when a process has sent a ring. -1 if there is none. */
int rings_fd(struct processes *processes);
/* Takes those in, and returns whether the process of any ring has yet to be found. */
bool rings_admit(struct processes *processes);

/* The method must have told of every process that had started by then. */
void rings_deliver(struct processes *processes, int64_t until_ns);
/* All that one process has left, before it is ended. */
void rings_drain(struct processes *processes, struct process *process);
/* Tells each library whether to report new blocks. */
void rings_switch(struct processes *processes, bool on);
/* Whether they fill so slowly that the next delivery can wait. */
bool rings_are_quiet(struct processes *processes);

#endif
