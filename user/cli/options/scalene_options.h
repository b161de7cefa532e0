/* Scalene's own options. */
#ifndef SCALENE_CLI_OPTIONS_SCALENE_OPTIONS_H
#define SCALENE_CLI_OPTIONS_SCALENE_OPTIONS_H

#include "cli/options/option.h"

struct scalene_options {
	GPtrArray *script; /* the script or -m, with its arguments; empty for any other command */
	const char *python;
	bool cpu, memory, gpu, no_memory, no_gpu;
	bool cli, json, html, web, no_browser, viewer;
	bool disable_jit;
	bool hook, no_hook;
};

option_setter scalene_keep_stacks, scalene_keep_awaits, scalene_set_python,
	scalene_set_cpu_threshold, scalene_set_malloc_threshold, scalene_set_window,
	scalene_set_width, scalene_note_leak_detector, scalene_note_tracer, scalene_note_callback,
	scalene_note_ipython, scalene_note_viewer;

void scalene_options_init(struct options *options);
/* Rejects options that do not go together, once all are known. */
bool scalene_options_settle(struct options *options, GError **error);
void scalene_options_clear(struct options *options);

/* Scalene picks a format by flag, and we by ending. `settings` are struct setting. */
void scalene_options_rename_outputs(struct options *options, GArray *settings);

#endif
