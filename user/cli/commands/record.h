/* The commands that capture. Each returns the exit status. */
#ifndef SCALENE_CLI_COMMANDS_RECORD_H
#define SCALENE_CLI_COMMANDS_RECORD_H

#include "cli/options/options.h"

int command_launch(const struct options *options);
int command_attach(const struct options *options);
/* The root side of --sudo. */
int command_sudo_helper(int argc, char **argv);

#endif
