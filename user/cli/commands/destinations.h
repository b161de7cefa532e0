/* What the options say about where reports go. */
#ifndef SCALENE_CLI_COMMANDS_DESTINATIONS_H
#define SCALENE_CLI_COMMANDS_DESTINATIONS_H

#include "cli/options/options.h"
#include "record/sinks/sinks.h"

struct sinks *destinations_open(const struct options *options, GError **error);

#endif
