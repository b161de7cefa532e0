/* The command line. */
#ifndef SCALENE_CLI_OPTIONS_H
#define SCALENE_CLI_OPTIONS_H

#include <stdio.h>

#include "capture/capture.h"
#include "cli/gate_options.h"
#include "cli/record_options.h"
#include "cli/report_options.h"
#include "cli/scalene_options.h"

#define DEFAULT_PROFILE "scalene-profile.json"

enum action {
	ACTION_LAUNCH,
	ACTION_ATTACH,
	ACTION_VIEW,
	ACTION_DIFF,
	ACTION_MERGE,
	ACTION_CONTROL,
	ACTION_DOCTOR,
	ACTION_HELP,
	ACTION_VERSION,
};

/* Strings that are not in `capture` point into argv or `strings`. */
struct options {
	enum action action;
	enum action help_topic;
	char **arguments; /* argv, as it was given */
	char **command;
	GPtrArray *operands; /* of view, diff and merge */
	GPtrArray *outputs;  /* "-" is standard output */
	bool as_root;
	GStringChunk *strings;
	struct capture_options capture;
	struct record_options record;
	struct report_options report;
	struct gate_options gate;
	struct scalene_options scalene;
};

/* Sets options->action even on failure, since the exit status depends on it. */
bool options_parse(struct options *options, int argc, char **argv, GError **error);
void options_clear(struct options *options);

#endif
