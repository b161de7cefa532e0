/* How a process ended: "ending" in the JSON. */
#ifndef SCALENE_PROFILE_TERMINATION_H
#define SCALENE_PROFILE_TERMINATION_H

#include "util/util.h"

#define MAX_EXIT_STATUS 255
#define MAX_SIGNAL 127

/* From the least to the most alarming. */
enum termination_kind {
	NOT_TERMINATED,
	TERMINATED_UNSEEN, /* it ended, and the kernel did not tell us how */
	TERMINATED_BY_EXIT,
	TERMINATED_BY_SIGNAL,
	TERMINATED_LIKELY_BY_OOM, /* by SIGKILL, just as the OOM killer struck something */
	TERMINATED_BY_OOM,
};

struct termination {
	enum termination_kind kind;
	uint32_t number; /* the exit status, or the signal */
};

/* Takes a status as wait() gives it. `if_killed` is the kind for a SIGKILL. */
struct termination termination_of_status(int status, enum termination_kind if_killed);
/* The more alarming one. */
struct termination termination_worse(struct termination first, struct termination second);

/* Such as "SIGKILL", or "signal 40". */
char *termination_signal_name(struct termination termination);
/* Such as "exited with status 1" or "was killed by SIGTERM". NULL if it did not end. */
char *termination_phrase(struct termination termination);

#endif
