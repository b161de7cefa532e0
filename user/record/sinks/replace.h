/* Replaces a file whole or not at all. This runs in a side process, so it takes none of GLib's
 * locks. */
#ifndef SCALENE_RECORD_SINKS_REPLACE_H
#define SCALENE_RECORD_SINKS_REPLACE_H

#include "util/util.h"

struct replacement {
	const char *path;
	bool only_check;
	bool make_directories;
	bool keep_foreign; /* a file that is not a report of ours becomes a backup */
};

struct replacement_outcome {
	int failure; /* an errno; ENOTSUP for what is not a regular file */
	bool foreign;
	unsigned backup; /* its number, or 0 */
};

/* A side_job for a struct replacement. It answers with the outcome. */
void replace_file(int fd, const void *replacement);

char *backup_name(const char *path, unsigned number);

#endif
