/* The options of diff, merge and --repeat. */
#ifndef SCALENE_CLI_GATE_OPTIONS_H
#define SCALENE_CLI_GATE_OPTIONS_H

#include "util/util.h"

struct options;

struct gate_options {
	unsigned repeat; /* 0 for a single run */
};

void gate_options_init(struct options *options);
/* Rejects options that do not go together, once all are known. */
bool gate_options_settle(struct options *options, GError **error);
void gate_options_clear(struct options *options);

#endif
