/* scalene-bpf agent. */
#ifndef SCALENE_CLI_COMMANDS_AGENT_H
#define SCALENE_CLI_COMMANDS_AGENT_H

#include "cli/options/options.h"

int command_agent(const struct options *options);

#endif
