#include "cli/commands.h"

int command_diff(const struct options *options)
{
	say("this command is not built yet");
	return EXIT_USAGE;
}
