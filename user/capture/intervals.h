/* Turns what a context has recorded into a profile. The method must have been flushed. */
#ifndef SCALENE_CAPTURE_INTERVALS_H
#define SCALENE_CAPTURE_INTERVALS_H

#include "capture/processes.h"

/* The profile up to that time. Nothing changes. */
struct profile *intervals_summarize(struct processes *processes, int64_t end_ns);
/* The same with only its totals and its leaks. */
struct profile *intervals_summarize_leaks(struct processes *processes, int64_t end_ns);
/* The profile up to now. The processes go on in a new recording: tell the method next. */
struct profile *intervals_rotate(struct processes *processes);

#endif
