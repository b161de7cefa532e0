#include "cli/commands.h"
#include "version.h"

int command_help(const struct options *options)
{
	if (options->action == ACTION_VERSION) {
		puts("scalene-bpf " SCALENE_BPF_VERSION);
	} else {
		puts("Shows the time, memory and copying of each line of a Python program.\n\n"
		     "Usage:\n"
		     "  scalene-bpf [options] -- COMMAND [ARGS]   run a command that starts "
		     "Python\n"
		     "  scalene-bpf [options] -p PID              attach; Ctrl-C ends the capture\n"
		     "  scalene-bpf view [PROFILE] [-o FILE]...   report on a saved profile");
		options_print_table(stdout);
		puts("\nWithout -o, the report goes to standard output and the profile "
		     "to\n" DEFAULT_PROFILE ". Recording needs root; view does not.");
	}
	return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
