/*
 * --sudo: the program stays our child, with our identity, environment and terminal, while a second
 * copy of us captures it as root.
 */
#ifndef SCALENE_RECORD_SUDO_H
#define SCALENE_RECORD_SUDO_H

#include "record/session.h"

/* Becomes the same command under sudo. Returns only with the status of a failure. */
int sudo_attach(char **arguments);

/* Does what session_launch() and session_record() do. Sets *error only if the program never ran. */
int sudo_record(struct session *session, struct launch *launch, profile_taker take, void *context,
		GError **error);

/* The root side. Its first argument says that it is one; the user's own follow. */
bool sudo_is_helper(int argc, char **argv);

struct sudo_helper;
/* Leaves sudo behind, and hears from the user's side. NULL on failure. Until the next call there
 * is no stderr, since the user has seen any remarks on these options already. */
struct sudo_helper *sudo_helper_connect(char **argv);
/* Captures and reports back; or, if `objection` is set, reports that. Frees the helper. */
void sudo_helper_serve(struct sudo_helper *helper, struct session_options options,
		       struct sinks *sinks, const GError *objection);

#endif
