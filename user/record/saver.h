/*
 * Writes a capture's reports while it runs, and at its end. The writing is done on another thread,
 * so that a slow disk holds up neither the ring buffer nor the governor.
 */
#ifndef SCALENE_RECORD_SAVER_H
#define SCALENE_RECORD_SAVER_H

#include "capture/capture.h"
#include "record/heap_watch.h"
#include "record/sinks/sinks.h"

struct saver;

/* The sinks, the capture and any watch must outlast it. An interval of 0 saves only at the end. */
struct saver *saver_create(struct sinks *sinks, struct capture *capture,
			   const struct heap_watch *heap_watch, int64_t interval_ns);
/* Waits for what is being written. */
void saver_destroy(struct saver *saver);

/* Saves if an interval has ended, and returns when the next will. `elapsed_ns` is the capture's. */
int64_t saver_step(struct saver *saver, int64_t elapsed_ns);

/* Fails if the capture has not begun, or too much is waiting to be written. */
struct profile *saver_snapshot(struct saver *saver, GError **error);
/* On success these take over the connection, and answer on it when they are done. A save may
 * have none: -1. */
bool saver_save(struct saver *saver, int client_fd, GError **error);
void saver_render(struct saver *saver, struct profile *profile, const struct format *format,
		  int client_fd);

/* Takes the last profile. Returns whether it, and every interval of its own, was written. */
bool saver_finish(struct saver *saver, struct profile *profile);

#endif
