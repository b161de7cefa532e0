/* A running capture with all that steers it: signals, requests, intervals and the terminal. */
#ifndef SCALENE_CLI_SESSION_H
#define SCALENE_CLI_SESSION_H

#include "cli/control_server.h"
#include "cli/live.h"
#include "cli/signals.h"
#include "target/launch.h"

/* Is given the profile to keep. Returns false if it failed. */
typedef bool (*profile_taker)(void *context, struct profile *profile);

struct session {
	const struct options *options;
	struct outputs outputs;
	struct signals signals;
	GArray *target_fds; /* of the targets that still run */
	int stop_fd;        /* the capture ends if this becomes readable; may be -1 */
	struct capture *capture;
	struct saver *saver;
	struct control *control;
	struct live *live;
};

/* Checks the outputs. Whatever it returns, session_clear() must follow. */
bool session_init(struct session *session, const struct options *options, GError **error);
void session_clear(struct session *session);
#define SCOPED_SESSION __attribute__((cleanup(session_clear))) struct session

/* The session lasts until every process given to this has exited. */
bool session_watch(struct session *session, pid_t pid, GError **error);
/* Starts on the processes in the options. */
bool session_attach(struct session *session, GError **error);
/* Starts on a prepared program and lets it run. Returns 0, or else the exit status. */
int session_launch(struct session *session, struct launch *launch, GError **error);

/* Captures until it is time to stop. Hands the profile to `take`, or if that is NULL writes it. */
bool session_record(struct session *session, profile_taker take, void *context);

/*
 * Waits until a signal comes, a target exits, one of `fds` is readable or it is `until_ns`. Returns
 * a bit for each of `fds` that is; any of them may be -1.
 */
unsigned session_wait(struct session *session, const int *fds, unsigned count, int64_t until_ns);

#endif
