#include "cli/commands.h"

int main(int argc, char **argv)
{
	struct options options;
	g_autoptr(GError) error = NULL;
	int status = EXIT_USAGE;

	if (!options_parse(&options, argc, argv, &error)) {
		say("%s", error->message);
		status = options.action == ACTION_LAUNCH ? EXIT_PROFILER_FAILED : EXIT_USAGE;
	} else if (options.action == ACTION_LAUNCH) {
		status = command_launch(&options);
	} else if (options.action == ACTION_ATTACH) {
		status = command_attach(&options);
	} else if (options.action == ACTION_VIEW) {
		status = command_view(&options);
	} else {
		status = command_help(&options);
	}
	options_clear(&options);
	return status;
}
