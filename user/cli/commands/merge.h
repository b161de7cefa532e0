#ifndef SCALENE_CLI_COMMANDS_MERGE_H
#define SCALENE_CLI_COMMANDS_MERGE_H

#include "cli/options/options.h"

/* Adds profiles up, and returns the exit status. */
int command_merge(const struct options *options);

#endif
