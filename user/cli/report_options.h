/* The options that say which reports to write, and how. */
#ifndef SCALENE_CLI_REPORT_OPTIONS_H
#define SCALENE_CLI_REPORT_OPTIONS_H

#include "report/formats.h"

#define DEFAULT_PAGE "scalene-profile.html"

struct options;

struct report_options {
	struct report_style style; /* a width of 0 is chosen for each destination */
	bool open;                 /* show the page in a browser once it is written */
};

void report_options_init(struct options *options);
/* Rejects options that do not go together, once all are known. */
bool report_options_settle(struct options *options, GError **error);
void report_options_clear(struct options *options);

/* The first of these paths that names an HTML file, or NULL. */
const char *first_page(const GPtrArray *paths);

#endif
