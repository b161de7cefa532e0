/*
 * Child processes that open and read the target's files, so that a mount that never answers holds
 * up one of them and not us. A thread would not do: one that waits for FUSE cannot be killed, and
 * keeps its process from ending. For the main thread only.
 */
#ifndef SCALENE_TARGET_FILES_READERS_H
#define SCALENE_TARGET_FILES_READERS_H

#include "target/files/reading.h"
#include "target/proc.h"

/* How long to wait for a reader that is blocked. Each has a budget that all its calls share. */
enum haste {
	HURRIED, /* events are piling up, and the question can be asked again */
	PATIENT,
	HASTES,
};

struct reading {
	struct reading_answer answer; /* its failure is ETIMEDOUT if none has come yet */
	int fds[READING_FDS];         /* -1 on failure */
};

struct reading reading_failed(int failure);
void reading_clear(struct reading *reading);
#define SCOPED_READING __attribute__((cleanup(reading_clear)))

/* Readers start when they are needed. Without this call, they end when we do, if they can. */
void readers_stop(void);

/*
 * A request that timed out goes on, and gets its answer when it is repeated. Until then, others for
 * the same mount fail with it. `mapping` is what a path in /proc leads to, and otherwise NULL.
 */
struct reading readers_ask(const struct reading_request *request, int root_fd,
			   const struct mapping *mapping, enum haste haste);

/* Whether the mount of this file has yet to answer. */
bool readers_wait_for(const struct mapping *mapping);
/* A path whose mount has yet to answer, or NULL. The caller frees it. */
char *readers_stalled_path(void);

#endif
