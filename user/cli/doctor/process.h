/* The doctor's checks of one process. */
#ifndef SCALENE_CLI_DOCTOR_PROCESS_H
#define SCALENE_CLI_DOCTOR_PROCESS_H

#include <sys/types.h>

#include "cli/doctor/checklist.h"

/* Only reads: it attaches nothing to the process. */
void doctor_examine_process(struct checklist *list, pid_t pid);

#endif
