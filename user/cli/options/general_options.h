/* The options that every command takes. */
#ifndef SCALENE_CLI_OPTIONS_GENERAL_OPTIONS_H
#define SCALENE_CLI_OPTIONS_GENERAL_OPTIONS_H

#include "cli/options/option.h"

option_setter general_set_config, general_ask_help, general_ask_version;

#endif
