/* Writing to streams that may stall: a paused terminal, or a pipe that nobody reads. */
#ifndef SCALENE_UTIL_STREAMS_H
#define SCALENE_UTIL_STREAMS_H

#include <stdbool.h>
#include <stddef.h>

/* Waits as long as it takes, even if the descriptor is non-blocking. False with errno set. */
bool write_fully(int fd, const void *bytes, size_t size);

/* Blocks like fputs(), until the queue is started. Then it waits a moment at most. */
void stderr_put(const char *text);

/* Starts a thread that writes for us. Past 64 KB of waiting text, messages are only counted. */
void stderr_start_queue(void);
bool stderr_is_behind(void);
/* Waits a moment, and returns whether all has been written. */
bool stderr_await_queue(void);

#endif
