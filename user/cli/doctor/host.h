/* The doctor's checks of the kernel and of our own rights. */
#ifndef SCALENE_CLI_DOCTOR_HOST_H
#define SCALENE_CLI_DOCTOR_HOST_H

#include "cli/doctor/checklist.h"

/* Returns whether our BPF programs load and attach. */
bool doctor_examine_host(struct checklist *list);

/* Whether we have the capability, outside any user namespace. */
bool doctor_holds(int capability);

#endif
