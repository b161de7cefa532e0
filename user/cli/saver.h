/*
 * Writes a capture's reports while it runs, and at its end. The writing is done on another thread,
 * so that a slow disk holds up neither the ring buffer nor the governor.
 */
#ifndef SCALENE_CLI_SAVER_H
#define SCALENE_CLI_SAVER_H

#include "cli/outputs.h"

struct saver;

/* Fails if a pattern's file cannot be written. All three must outlast it. */
struct saver *saver_create(const struct options *options, const struct outputs *outputs,
			   struct capture *capture, GError **error);
/* Waits for what is being written. */
void saver_destroy(struct saver *saver);

/* Saves if an interval has ended, and returns when the next will. `elapsed_ns` is the capture's. */
int64_t saver_step(struct saver *saver, int64_t elapsed_ns);

/* Fails if the capture has not begun, or too much is waiting to be written. */
struct profile *saver_snapshot(struct saver *saver, GError **error);
/* On success these take over the connection, and answer on it when they are done. */
bool saver_save(struct saver *saver, int client_fd, GError **error);
void saver_render(struct saver *saver, struct profile *profile, const struct format *format,
		  int client_fd);

/* Takes the last profile. Returns whether it, and every interval of its own, was written. */
bool saver_finish(struct saver *saver, struct profile *profile);

#endif
