/* What an option is. options.table lists them all. */
#ifndef SCALENE_CLI_OPTIONS_OPTION_H
#define SCALENE_CLI_OPTIONS_OPTION_H

#include "util/util.h"

enum action {
	ACTION_LAUNCH,
	ACTION_ATTACH,
	ACTION_VIEW,
	ACTION_DIFF,
	ACTION_MERGE,
	ACTION_CONTROL,
	ACTION_DOCTOR,
	ACTION_DUMP,
	ACTION_HEAP,
	ACTION_AGENT,
	ACTION_HELP,
	ACTION_VERSION,
};

/* A set of actions. */
#define FOR(action) (1U << ACTION_##action)
#define FOR_RECORDING (FOR(LAUNCH) | FOR(ATTACH))
#define FOR_ALL (~0U)

struct options;

/* Returns NULL, or what the option expects instead of `value`. */
typedef const char *option_setter(struct options *options, const char *value);

struct option {
	const char *name;
	const char *value_name; /* NULL if it takes none */
	const char *group;      /* its heading in the help */
	const char *help;
	option_setter *set;
	unsigned commands;
	char letter;
	bool is_scalenes;
	bool is_config_key;
};

#endif
