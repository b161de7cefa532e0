/* A running capture with all that steers it: signals, requests, intervals and the terminal. */
#ifndef SCALENE_RECORD_SESSION_H
#define SCALENE_RECORD_SESSION_H

#include "record/control_server.h"
#include "record/preloading.h"
#include "record/signals.h"
#include "report/live/live.h"
#include "target/launch.h"

/* Is given the profile to keep. Returns false if it failed. */
typedef bool (*profile_taker)(void *context, struct profile *profile);

struct session_options {
	const struct capture_options *capture;
	char **command;      /* to launch; NULL to attach */
	const GArray *pids;  /* to attach to */
	char **arguments;    /* our own argv */
	int64_t duration_ns; /* 0 for no limit */
	int64_t interval_ns; /* 0 to write only at the end */
	bool off;
	bool live;
	bool no_heap;
	bool open_page;
	bool through_sudo;
};

struct session {
	struct session_options options;
	struct sinks *sinks;
	GArray *target_fds; /* of the targets that still run */
	struct capture *capture;
	struct heap_watch *heap_watch; /* or NULL */
	struct saver *saver;
	struct control *control;
	struct live *live;
	struct preloading *preloading; /* or NULL */
};

/* The sinks must outlast it. */
struct session session_create(struct session_options options, struct sinks *sinks);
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
 * Waits until there is news of signals, a target exits, one of `fds` is readable or it is
 * `until_ns`. Returns a bit for each of `fds` that is; any of them may be -1.
 */
unsigned session_wait(struct session *session, const int *fds, unsigned count, int64_t until_ns);

#endif
