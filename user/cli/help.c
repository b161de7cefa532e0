#include "cli/commands.h"
#include "cli/option_table.h"
#include "version.h"

#define OPTION_WIDTH 29

static const struct {
	unsigned commands;
	const char *usage, *purpose;
} usages[] = {
	{ FOR(LAUNCH), "[options] -- COMMAND [ARGS]", "run a command that starts Python" },
	{ FOR(LAUNCH), "[run] [options] SCRIPT [--- ARGS]", "run a script, as Scalene does" },
	{ FOR(LAUNCH), "[run] [options] -m MODULE [--- ARGS]", "run a module" },
	{ FOR(ATTACH), "[options] -p PID", "attach; Ctrl-C ends the capture" },
	{ FOR(VIEW), "view [PROFILE] [-o FILE]...", "report on a saved profile" },
	{ FOR(DIFF), "diff BASE NEW | BASE... --vs NEW...", "fail if NEW is slower or fatter" },
	{ FOR(DIFF), "diff NEW --budget RULE", "check limits, with no baseline" },
	{ FOR(MERGE), "merge PROFILE... -o FILE", "add profiles up" },
	{ FOR(CONTROL), "ctl --on|--off|--save --pid PID", "control a running profiler" },
	{ FOR(DOCTOR), "doctor [-p PID]", "say what works on this host" },
};

static void print_option(const struct option *option)
{
	char letter[] = { '-', option->letter, ',', '\0' };
	g_autofree char *usage = g_strdup_printf("%3s --%s%s%s", option->letter ? letter : "",
						 option->name, option->value_name ? " " : "",
						 option->value_name ? option->value_name : "");
	if (strlen(usage) > OPTION_WIDTH)
		printf("  %s\n", usage);
	printf("  %-*s %s\n", OPTION_WIDTH, strlen(usage) > OPTION_WIDTH ? "" : usage,
	       option->help);
}

static void print_group(const struct option_group *group, unsigned commands)
{
	bool has_title = false;
	for (const struct option *option = group->rows; option->name; option++) {
		if (!(option->commands & commands))
			continue;
		if (!has_title)
			printf("\n%s:\n", group->title);
		has_title = true;
		print_option(option);
	}
}

static void print_help(unsigned commands)
{
	if (commands == FOR_ALL)
		puts("Shows the time, memory and copying of each line of a Python program.\n");
	puts("Usage:");
	for (size_t i = 0; i < G_N_ELEMENTS(usages); i++)
		if (usages[i].commands & commands)
			printf("  scalene-bpf %-37s %s\n", usages[i].usage, usages[i].purpose);
	if (commands == FOR_ALL)
		puts("\nAfter a command's name, --help lists only that command's options.");
	for (const struct option_group *group = option_groups; group->title; group++)
		print_group(group, commands);
	if (commands & FOR(LAUNCH))
		puts("\nWithout -o, the report goes to standard output and the profile "
		     "to\n" DEFAULT_PROFILE
		     ". Measuring memory by line, and attaching, need root.");
}

int command_help(const struct options *options)
{
	if (options->action == ACTION_VERSION)
		puts("scalene-bpf " SCALENE_BPF_VERSION);
	else
		print_help(options->help_topic == ACTION_ATTACH ? FOR_ALL
								: 1U << options->help_topic);
	return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
