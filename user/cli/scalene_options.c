#include "cli/option_table.h"

const struct option scalene_option_table[] = {
	{ "cpu-only", NULL, FOR_RECORDING, "measure time, but not memory or copies",
	  SETS(scalene.cpu_only) },
	{ 0 },
};

void scalene_options_init(struct options *options)
{
}

bool scalene_options_settle(struct options *options, GError **error)
{
	options->capture.memory = !options->scalene.cpu_only;
	return true;
}

void scalene_options_clear(struct options *options)
{
}
