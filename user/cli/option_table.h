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
	size_t flag;
	char letter;
};
#define SETS(member) .flag = offsetof(struct options, member)

/* Each ends with a row that has no name. */
extern const struct option record_option_table[], report_option_table[], gate_option_table[],
	scalene_option_table[];

#endif
