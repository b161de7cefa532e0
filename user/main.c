#include "cli/commands/agent.h"
#include "cli/commands/control.h"
#include "cli/commands/diff.h"
#include "cli/commands/dump.h"
#include "cli/commands/heap.h"
#include "cli/commands/help.h"
#include "cli/commands/merge.h"
#include "cli/commands/record.h"
#include "cli/commands/view.h"
#include "cli/doctor/doctor.h"
#include "record/sudo.h"

#define EXIT_USAGE 2

static int (*const commands[])(const struct options *options) = {
	[ACTION_LAUNCH] = command_launch, [ACTION_ATTACH] = command_attach,
	[ACTION_VIEW] = command_view,     [ACTION_DIFF] = command_diff,
	[ACTION_MERGE] = command_merge,   [ACTION_CONTROL] = command_control,
	[ACTION_DOCTOR] = command_doctor, [ACTION_DUMP] = command_dump,
	[ACTION_HEAP] = command_heap,     [ACTION_HELP] = command_help,
	[ACTION_VERSION] = command_help,  [ACTION_AGENT] = command_agent,
};

int main(int argc, char **argv)
{
	if (sudo_is_helper(argc, argv))
		return command_sudo_helper(argc, argv);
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
