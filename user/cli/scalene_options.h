/* Scalene's own options. */
#ifndef SCALENE_CLI_SCALENE_OPTIONS_H
#define SCALENE_CLI_SCALENE_OPTIONS_H

#include "util/util.h"

struct options;

struct scalene_options {
	bool cpu_only;
};

void scalene_options_init(struct options *options);
/* Rejects options that do not go together, once all are known. */
bool scalene_options_settle(struct options *options, GError **error);
void scalene_options_clear(struct options *options);

#endif
