/*
 * A write to a hung mount, a full pipe or a paused terminal may never return, and on some mounts
 * not even SIGKILL ends it. So a side process makes it, and we can walk away.
 */
#ifndef SCALENE_RECORD_SINKS_HANDOFF_H
#define SCALENE_RECORD_SINKS_HANDOFF_H

#include "record/side_process.h"
#include "record/sinks/sink.h"

struct handoff {
	struct side_process side;
	bool gave_up;
	uint64_t bytes; /* of the last document */
};

/* Both return 0 or an errno, for handoff_strerror(). Zero the struct before its first use. */
int handoff_start(struct handoff *handoff, side_job job, const void *context, bool keep_stdout);
/* Sends the document, unless it is NULL. Then waits for the job to answer, and ends it. */
int handoff_finish(struct handoff *handoff, const struct document *document, const char *name,
		   struct report_style style, void *answer, size_t answer_size);
const char *handoff_strerror(int failure);

/* For the job: copies the document from its socket. Fails with EPIPE if we have died. */
int handoff_copy(int fd, int to_fd);

#endif
