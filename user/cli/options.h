/* The command line. */
#ifndef SCALENE_CLI_OPTIONS_H
#define SCALENE_CLI_OPTIONS_H

#include <stdio.h>

#include "capture/capture.h"

#define DEFAULT_PROFILE "scalene-profile.json"

enum action {
	ACTION_NONE,
	ACTION_LAUNCH,
	ACTION_ATTACH,
	ACTION_VIEW,
	ACTION_HELP,
	ACTION_VERSION,
};

/* Strings that are not in `capture` point into argv. */
struct options {
	enum action action;
	char **command;
	pid_t pid;
	const char *profile_path;
	GPtrArray *outputs;  /* never empty; "-" is standard output */
	double duration_sec; /* 0 for no limit */
	bool as_root;
	bool small_objects;
	struct capture_options capture;
};

/* Sets options->action even on failure, since the exit status depends on it. */
bool options_parse(struct options *options, int argc, char **argv, GError **error);
void options_clear(struct options *options);
void options_print_table(FILE *out);

#endif
