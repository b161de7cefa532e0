/* Says what works on this host, and for each process given. */
#ifndef SCALENE_CLI_DOCTOR_DOCTOR_H
#define SCALENE_CLI_DOCTOR_DOCTOR_H

#include "cli/options/options.h"

/* Returns the exit status. */
int command_doctor(const struct options *options);

#endif
