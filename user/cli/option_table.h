/* How options are declared. Each topic has a table of its own, in a file of its own. */
#ifndef SCALENE_CLI_OPTION_TABLE_H
#define SCALENE_CLI_OPTION_TABLE_H

#include "cli/options.h"

/* The commands that take an option. */
#define FOR(action) (1U << ACTION_##action)
#define FOR_RECORDING (FOR(LAUNCH) | FOR(ATTACH))
#define FOR_ALL (~0U)

/* A setter that rejects its value returns what it expects instead. */
typedef const char *(*option_setter)(struct options *options, const char *value);

struct option {
	const char *name;
	const char *value_name; /* NULL if it takes none */
	unsigned commands;
	const char *help;
	option_setter set; /* if NULL, the bool at `flag` becomes true */
	unsigned flag;
	char letter;
};
#define SETS(member) .flag = offsetof(struct options, member)

/* Each ends with a row that has no name. */
extern const struct option record_option_table[], report_option_table[], gate_option_table[],
	scalene_option_table[];

/* Every table, in the order of the help. The last group has no title. */
struct option_group {
	const char *title;
	const struct option *rows;
};
extern const struct option_group option_groups[];

/* The word that selects each command, or NULL. */
extern const char *const command_names[ACTION_HELP];

/* By name or letter. Of several rows, it prefers one for these commands. NULL if there is none. */
const struct option *option_find(const char *name, unsigned commands);
/* Returns NULL, or what the option expects instead of `value`. */
const char *option_set(const struct option *option, struct options *options, const char *value);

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
