/* Writes reports to the places that the user named. */
#ifndef SCALENE_CLI_OUTPUTS_H
#define SCALENE_CLI_OUTPUTS_H

#include "cli/options.h"
#include "target/identity.h"

struct outputs {
	const GPtrArray *paths;
	bool has_patterns; /* a name with "%" in it stands for one file for each interval */
	struct report_style style;
	struct identity *user; /* who ran sudo, and so owns the files; or NULL */
};

/* Fails if any destination cannot be written, so that no capture is made in vain. */
bool outputs_prepare(struct outputs *outputs, const struct options *options, GError **error);
/* That check alone. It passes over strftime patterns, if they count as such. */
bool outputs_check(const struct outputs *outputs, GError **error);
bool outputs_is_pattern(const struct outputs *outputs, const char *path);
/* Creates the directories above a file, as far as it can. */
void outputs_make_room(const struct outputs *outputs, const char *path);
void outputs_clear(struct outputs *outputs);

/*
 * Each file is replaced whole or not at all. Says what failed, and returns whether all was
 * written. A `fresh` profile exists nowhere else: if it cannot be saved as asked, it goes to the
 * temporary directory.
 */
bool outputs_write(const struct outputs *outputs, const struct profile *profile, bool fresh);

/* The same for what is not a profile. `path` is "-" for standard output. */
typedef void (*output_writer)(const void *subject, const char *path,
			      const struct report_style *style, FILE *out);
bool outputs_write_with(const struct outputs *outputs, output_writer write, const void *subject);

/* Writes a profile to a file that has no name. Returns its descriptor, at the start; or -1 and
 * errno. */
int outputs_render(const struct outputs *outputs, const struct profile *profile,
		   const struct format *format);

#endif
