/*
 * A signal does not say whether it was sent to us alone or to our whole process group, in which
 * case the program has it already. The witness is an idle member of that group, and so can tell.
 */
#ifndef SCALENE_RECORD_WITNESS_H
#define SCALENE_RECORD_WITNESS_H

#include <signal.h>

#include "record/side_process.h"

struct signal_counts {
	unsigned of[NSIG];
};

/* `command` is the program's, and `arguments` our own argv. Returns false with errno set. */
bool witness_start(struct side_process *witness, pid_t program, char **command, char **arguments);

/*
 * Adds the signals that have reached the group since the last call. On return each of those is
 * pending for us too, and each that we had taken before the call is counted.
 */
void witness_count(const struct side_process *witness, struct signal_counts *counts);

/* Until the next count, it continues us if the program is not stopped. */
void witness_wake_us_with_program(const struct side_process *witness);

#endif
