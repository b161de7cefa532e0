#ifndef SCALENE_CLI_COMMANDS_HELP_H
#define SCALENE_CLI_COMMANDS_HELP_H

#include "cli/options/options.h"

/* Prints the help or the version, and returns the exit status. */
int command_help(const struct options *options);

#endif
