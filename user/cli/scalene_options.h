/* Scalene's own options. */
#ifndef SCALENE_CLI_SCALENE_OPTIONS_H
#define SCALENE_CLI_SCALENE_OPTIONS_H

#include "util/util.h"

struct options;

struct scalene_options {
	GPtrArray *script; /* the script or -m, with its arguments; empty for any other command */
	const char *python;
	bool cpu, memory, gpu, no_memory, no_gpu;
	bool cli, json, html, web, no_browser, viewer;
	bool disable_jit;
	bool hook, no_hook;
};

void scalene_options_init(struct options *options);
/* Rejects options that do not go together, once all are known. */
bool scalene_options_settle(struct options *options, GError **error);
void scalene_options_clear(struct options *options);

/* Whether Scalene itself takes this option. */
bool scalene_has_option(const char *name);
/* Scalene picks a format by flag, and we by ending. `settings` are struct setting. */
void scalene_options_rename_outputs(struct options *options, GArray *settings);

#endif
