/* The command line. */
#ifndef SCALENE_CLI_OPTIONS_OPTIONS_H
#define SCALENE_CLI_OPTIONS_OPTIONS_H

#include <stdio.h>

#include "agent/options.h"
#include "capture/capture.h"
#include "cli/options/agent_options.h"
#include "cli/options/back_end_options.h"
#include "cli/options/gate_options.h"
#include "cli/options/record_options.h"
#include "cli/options/report_options.h"
#include "cli/options/scalene_options.h"
#include "dump/options.h"
#include "record/sinks/sink.h"

#define DEFAULT_PROFILE "scalene-profile.json"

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
	struct back_end_options back_ends;
	struct gate_options gate;
	struct scalene_options scalene;
	struct dump_options dump;
	struct agent_options agent;
};

/* Sets options->action even on failure, since the exit status depends on it. */
bool options_parse(struct options *options, int argc, char **argv, GError **error);
void options_clear(struct options *options);

#endif
