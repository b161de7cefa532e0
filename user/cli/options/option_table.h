/* The rows of options.table. */
#ifndef SCALENE_CLI_OPTIONS_OPTION_TABLE_H
#define SCALENE_CLI_OPTIONS_OPTION_TABLE_H

#include "cli/options/option.h"

struct usage {
	enum action action;
	const char *words, *purpose;
};

/* In the order of the help. Each ends with a row of zeros. */
extern const struct option option_table[];
extern const struct usage usage_table[];

/* The word that selects each command, or NULL. */
extern const char *const command_names[ACTION_HELP];

/* By name or letter. Of several rows, it prefers one for these commands. NULL if there is none. */
const struct option *option_find(const char *name, unsigned commands);

#endif
