/* The options that say which reports to write, and how. */
#ifndef SCALENE_CLI_REPORT_OPTIONS_H
#define SCALENE_CLI_REPORT_OPTIONS_H

#include "report/formats.h"

struct options;

struct report_options {
	struct report_style style; /* a width of 0 is chosen for each destination */
	bool open;                 /* show the page in a browser once it is written */
};

void report_options_init(struct options *options);
/* Rejects options that do not go together, once all are known. */
bool report_options_settle(struct options *options, GError **error);
void report_options_clear(struct options *options);

#endif
