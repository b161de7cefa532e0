/* A temporary directory of files for a launched program, which may run as another user. */
#ifndef SCALENE_RECORD_LAUNCH_DIRECTORY_H
#define SCALENE_RECORD_LAUNCH_DIRECTORY_H

#include "util/embedded.h"
#include "util/util.h"

struct directory_kind {
	const char *prefix;
	const struct embedded_file *files;
	bool holds_code; /* for the dynamic loader */
};

struct launch_directory;

/* Returns NULL with errno set. It also removes those that a killed profiler left. */
struct launch_directory *launch_directory_create(const struct directory_kind *kind);
const char *launch_directory_path(const struct launch_directory *directory);
/* Accepts NULL. */
void launch_directory_remove(struct launch_directory *directory);

#endif
