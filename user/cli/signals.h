/* The signals that end a capture, or are meant for a launched program. */
#ifndef SCALENE_CLI_SIGNALS_H
#define SCALENE_CLI_SIGNALS_H

#include <signal.h>

#include "util/util.h"

struct signals {
	int fd;              /* readable when one has come */
	pid_t child;         /* 0 when attached: such a process is never signalled */
	int64_t deadline_ns; /* when the capture should end, or INT64_MAX */
	sigset_t mask_before;
};

/* Call it before starting any thread. */
struct signals signals_catch(pid_t child);
void signals_take(struct signals *signals);
/* Takes any that are left, and lets later ones through again. It accepts a closed descriptor. */
void signals_release(struct signals *signals);

/* Whether a signal has asked us to stop, whatever the program made of it. */
bool launch_was_interrupted(void);

#endif
