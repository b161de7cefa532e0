#include "cli/commands/help.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/options/option_table.h"
#include "version.h"

#define OPTION_WIDTH 29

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

static void print_options(unsigned commands)
{
	const char *group = NULL;
	for (const struct option *option = option_table; option->name; option++) {
		if (!(option->commands & commands))
			continue;
		if (g_strcmp0(option->group, group) != 0)
			printf("\n%s:\n", option->group);
		group = option->group;
		print_option(option);
	}
}

static void print_help(unsigned commands)
{
	if (commands == FOR_ALL)
		puts("Shows the time, memory and copying of each line of a Python program.\n");
	puts("Usage:");
	for (const struct usage *usage = usage_table; usage->words; usage++)
		if (commands >> usage->action & 1)
			printf("  scalene-bpf %-37s %s\n", usage->words, usage->purpose);
	if (commands == FOR_ALL)
		puts("\nAfter a command's name, --help lists only that command's options.");
	print_options(commands);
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
