/*
 * Signals during a capture. A thread of their own takes them, so they work whatever the others
 * wait for. It lasts as long as the process.
 */
#ifndef SCALENE_RECORD_SIGNALS_H
#define SCALENE_RECORD_SIGNALS_H

#include <signal.h>

#include "util/util.h"

/* Call one of these once, before starting any thread. From then on say() never blocks. */
/* The signals that ask a program to end will end the capture. The target is never signalled. */
void signals_catch_for_attach(void);
/* Every signal is taken, and none ends us. */
void signals_catch_for_launch(void);
/*
 * As for an attach, in a process that captures for another. A packet on `fd` stands for an
 * interruption there, and its closing ends the capture.
 */
void signals_catch_for_helper(int fd);

/* Passes signals on to our child. `command` is its own, and `arguments` our argv. */
bool signals_forward_to(pid_t program, char **command, char **arguments, GError **error);
/* Call it before the child is reaped. */
void signals_stop_forwarding(void);

/* What was blocked before, for the processes that we start. */
const sigset_t *signals_mask_before(void);

/* Readable when either of the next two has changed, until signals_acknowledge(). */
int signals_fd(void);
void signals_acknowledge(void);
bool signals_end_capture(void);
/* When a signal last asked us or the program to end; 0 if none has, or the program lived on. */
int64_t signals_interrupted_ns(void);
void signals_program_lived_on(void);
/* Whether to abandon an output that has taken nothing since then, because we were interrupted. */
bool signals_give_up(int64_t stalled_since_ns);
/* The last interrupting signal, whatever the program made of it; or 0. */
int signals_interruption(void);

#endif
