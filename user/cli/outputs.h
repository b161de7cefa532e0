/* Writes reports to the places that the user named. */
#ifndef SCALENE_CLI_OUTPUTS_H
#define SCALENE_CLI_OUTPUTS_H

#include "cli/options.h"
#include "target/identity.h"

struct outputs {
	const GPtrArray *paths;
	struct report_style style;
	struct identity *user; /* who ran sudo, and so owns the files; or NULL */
};

/* Fails if any destination cannot be written, so that no capture is made in vain. */
bool outputs_prepare(struct outputs *outputs, const struct options *options, GError **error);
void outputs_clear(struct outputs *outputs);

/*
 * Each file is replaced whole or not at all. Says what failed, and returns whether all was
 * written. A `fresh` profile exists nowhere else: if it cannot be saved as asked, it goes to the
 * temporary directory.
 */
bool outputs_write(const struct outputs *outputs, const struct profile *profile, bool fresh);

#endif
