#include "cli/options/general_options.h"

#include "cli/options/options.h"

const char *general_ask_help(struct options *options, const char *value)
{
	options->help_topic = options->action;
	options->action = ACTION_HELP;
	return NULL;
}

const char *general_ask_version(struct options *options, const char *value)
{
	options->action = ACTION_VERSION;
	return NULL;
}

const char *general_set_config(struct options *options, const char *value)
{
	return NULL; /* the parser has read the file by now */
}
