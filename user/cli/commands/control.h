#ifndef SCALENE_CLI_COMMANDS_CONTROL_H
#define SCALENE_CLI_COMMANDS_CONTROL_H

#include "cli/options/options.h"

/* Asks running profilers to switch on or off, or to save. Returns the exit status. */
int command_control(const struct options *options);

#endif
