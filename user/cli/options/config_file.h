/* --config: Scalene's flat YAML mapping of options to values. */
#ifndef SCALENE_CLI_OPTIONS_CONFIG_FILE_H
#define SCALENE_CLI_OPTIONS_CONFIG_FILE_H

#include "cli/options/options.h"

/*
 * If `settings`, the command line's, name a file, this puts its settings before them. It leaves
 * out those that the command line overrules, and those for other commands.
 */
bool config_file_prepend(struct options *options, GArray *settings, GError **error);

#endif
