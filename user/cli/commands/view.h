#ifndef SCALENE_CLI_COMMANDS_VIEW_H
#define SCALENE_CLI_COMMANDS_VIEW_H

#include "cli/options/options.h"

/* Reports on a saved profile, and returns the exit status. */
int command_view(const struct options *options);

#endif
