/* The options of diff, merge and --repeat. */
#ifndef SCALENE_CLI_OPTIONS_GATE_OPTIONS_H
#define SCALENE_CLI_OPTIONS_GATE_OPTIONS_H

#include "cli/options/option.h"

struct gate_options {
	unsigned repeat; /* 0 for a single run */

	unsigned separators; /* how many times --vs was given */
	unsigned base_count; /* the operands that are the base; the rest are new */
	const char *format;  /* of standard output */
	GPtrArray *budget_files;
	GArray *rules; /* of flags. They come after those of the files, and so overrule them */
	struct policy *policy; /* made from both, once all options are known */
};

option_setter gate_set_repeat, gate_end_base, gate_add_output, gate_set_format, gate_add_budget,
	gate_add_budget_file, gate_add_threshold, gate_add_floor, gate_add_ignored, gate_set_noise,
	gate_set_basis, gate_set_report_only;

void gate_options_init(struct options *options);
/* Rejects options that do not go together, once all are known. */
bool gate_options_settle(struct options *options, GError **error);
void gate_options_clear(struct options *options);

#endif
