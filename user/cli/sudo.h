/*
 * --sudo: the program stays our child, with our identity, environment and terminal, while a second
 * copy of us captures it as root.
 */
#ifndef SCALENE_CLI_SUDO_H
#define SCALENE_CLI_SUDO_H

#include "cli/session.h"

bool sudo_is_needed(const struct options *options);

/* Becomes the same command under sudo. Returns only with the status of a failure. */
int sudo_attach(const struct options *options);

/* Does what session_launch() and session_record() do. Sets *error only if the program never ran. */
int sudo_record(struct session *session, struct launch *launch, profile_taker take, void *context,
		GError **error);

/* The root side. Its first argument says that it is one; the user's own follow. */
bool sudo_is_helper(int argc, char **argv);
int sudo_helper_main(int argc, char **argv);

#endif
