#include "cli/commands.h"

int command_repeat(const struct options *options)
{
	say("this command is not built yet");
	return EXIT_USAGE;
}
