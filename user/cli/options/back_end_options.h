/* The options that send profiles to a server. */
#ifndef SCALENE_CLI_OPTIONS_BACK_END_OPTIONS_H
#define SCALENE_CLI_OPTIONS_BACK_END_OPTIONS_H

#include "cli/options/option.h"

option_setter back_end_set_pyroscope, back_end_set_otlp, back_end_set_credentials,
	back_end_set_service, back_end_add_label;

bool has_back_end(const struct options *options);
/* Rejects options that do not go together, once all are known. */
bool back_end_options_settle(struct options *options, GError **error);
void back_end_options_clear(struct options *options);

#endif
