/* What the command line and the config file ask for, in the order in which it applies. */
#ifndef SCALENE_CLI_OPTIONS_SETTINGS_H
#define SCALENE_CLI_OPTIONS_SETTINGS_H

#include "cli/options/option.h"

/* An option or an operand as the user gave it, not yet checked. */
struct setting {
	const char *word;
	const struct option *option; /* NULL for an operand, or an unknown option */
	const char *value;
	const char *place; /* "FILE:LINE" if it is from a file */
};

/* The last one that sets the option, or NULL. */
const struct setting *settings_find(const GArray *settings, const char *name);

#endif
