#ifndef SCALENE_CLI_COMMANDS_DUMP_H
#define SCALENE_CLI_COMMANDS_DUMP_H

#include "cli/options/options.h"

/* Prints where every thread and task is now, and returns the exit status. */
int command_dump(const struct options *options);

#endif
