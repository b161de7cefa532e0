/* The options that say which reports to write, and how. */
#ifndef SCALENE_CLI_OPTIONS_REPORT_OPTIONS_H
#define SCALENE_CLI_OPTIONS_REPORT_OPTIONS_H

#include "cli/options/option.h"
#include "report/formats.h"

#define DEFAULT_PAGE "scalene-profile.html"

struct report_options {
	struct report_style style; /* a width of 0 is chosen for each destination */
	bool open;                 /* show the page in a browser once it is written */
};

option_setter report_add_output, report_set_metric, report_set_callers;

/* Rejects options that do not go together, once all are known. */
bool report_options_settle(struct options *options, GError **error);

/* Whether its ending is that of a profile, in either form. */
bool names_profile(const char *path);
/* The first of these paths that names an HTML file, or NULL. */
const char *first_page(const GPtrArray *paths);

#endif
