#include "cli/options/option_table.h"

#include "cli/options/general_options.h"
#include "cli/options/options.h"

/* Made from options.table. */
#include "cli/options/option_rows.h"

const struct option *option_find(const char *name, unsigned commands)
{
	const struct option *found = NULL;
	for (const struct option *option = option_table; option->name; option++) {
		bool is_letter = name[0] && !name[1] && name[0] == option->letter;
		if (!is_letter && strcmp(name, option->name) != 0)
			continue;
		if (option->commands & commands)
			return option;
		found = option;
	}
	return found;
}
