/*
 * Looks at the heap during a capture, if memory grows: once then, and again at the end. The looks
 * are on another thread, so that they hold up neither the ring buffer nor the governor.
 */
#ifndef SCALENE_RECORD_HEAP_WATCH_H
#define SCALENE_RECORD_HEAP_WATCH_H

#include "capture/capture.h"

struct heap_watch;

/*
 * Every program grows as it starts, so a launch `is_for_leaks`: it looks only while a line leaks.
 * The other functions all accept NULL.
 */
struct heap_watch *heap_watch_create(struct capture *capture, bool is_for_leaks);
void heap_watch_destroy(struct heap_watch *watch);

void heap_watch_step(struct heap_watch *watch, struct live_progress progress);
/* Call this before the capture is finished, which forgets its processes. */
void heap_watch_note_processes(struct heap_watch *watch);
/* Takes the last look, if there was a first, and waits for it. An interruption ends the wait. */
void heap_watch_finish(struct heap_watch *watch);

/* Adds the latest look to a profile, unless that ended before the profile began. */
void heap_watch_describe(const struct heap_watch *watch, struct profile *profile);

#endif
