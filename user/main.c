#include "cli/commands.h"
#include "cli/sudo.h"

static int (*const commands[])(const struct options *options) = {
	[ACTION_LAUNCH] = command_launch, [ACTION_ATTACH] = command_attach,
	[ACTION_VIEW] = command_view,     [ACTION_DIFF] = command_diff,
	[ACTION_MERGE] = command_merge,   [ACTION_CONTROL] = command_control,
	[ACTION_DOCTOR] = command_doctor, [ACTION_HELP] = command_help,
	[ACTION_VERSION] = command_help,
};

int main(int argc, char **argv)
{
	if (sudo_is_helper(argc, argv))
		return sudo_helper_main(argc, argv);
	struct options options;
	g_autoptr(GError) error = NULL;
	int status = EXIT_USAGE;

	if (options_parse(&options, argc, argv, &error)) {
		status = commands[options.action](&options);
	} else {
		say("%s", error->message);
		status = options.action == ACTION_LAUNCH ? EXIT_PROFILER_FAILED : EXIT_USAGE;
	}
	options_clear(&options);
	return status;
}
