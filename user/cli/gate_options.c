#include "cli/option_table.h"

const struct option gate_option_table[] = {
	{ 0 },
};

void gate_options_init(struct options *options)
{
}

bool gate_options_settle(struct options *options, GError **error)
{
	return true;
}

void gate_options_clear(struct options *options)
{
}
