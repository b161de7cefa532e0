/* The options of `agent`, and its defaults for those that it shares with other captures. */
#ifndef SCALENE_CLI_OPTIONS_AGENT_OPTIONS_H
#define SCALENE_CLI_OPTIONS_AGENT_OPTIONS_H

#include "cli/options/option.h"

option_setter agent_set_cgroup, agent_set_listen, agent_set_health_file;

/* These do nothing for another command. Call the first once the command is known. */
void agent_options_init(struct options *options);
bool agent_options_settle(struct options *options, GError **error);

#endif
