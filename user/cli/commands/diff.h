#ifndef SCALENE_CLI_COMMANDS_DIFF_H
#define SCALENE_CLI_COMMANDS_DIFF_H

#include "cli/options/options.h"

/* Compares profiles, and returns an enum result as the exit status. */
int command_diff(const struct options *options);

#endif
