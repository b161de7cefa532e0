/* --program-path names a directory as the profiled program sees it. */
#ifndef SCALENE_CLI_OPTIONS_PROGRAM_PATH_H
#define SCALENE_CLI_OPTIONS_PROGRAM_PATH_H

#include "util/util.h"

/*
 * Sets *real to the absolute path with its links followed, and *alias to one that keeps them, or
 * NULL. A launch, which has no `pids`, looks in our root, and an attach in that of the first
 * process, of those and their descendants, that has the path. Where we may not look, it is taken on
 * trust. Fails if it is missing.
 */
bool program_path_resolve(const char *typed, const GArray *pids, char **real, char **alias,
			  GError **error);
/* The same for a saved profile, which may come from where the directory is and we are not. */
void program_path_for_view(const char *typed, char **real, char **alias);

#endif
