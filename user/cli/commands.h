/* One function for each thing that the program does. Each returns the exit status. */
#ifndef SCALENE_CLI_COMMANDS_H
#define SCALENE_CLI_COMMANDS_H

#include <stdlib.h>

#include "cli/options.h"
#include "target/launch.h"

#define EXIT_USAGE 2

int command_launch(const struct options *options);
int command_attach(const struct options *options);
int command_view(const struct options *options);
/* Prints the help or the version. */
int command_help(const struct options *options);

#endif
