/* Finds the Python line that a thread with no Python frames, such as a BLAS worker, is working for.
 */
#ifndef SCALENE_CAPTURE_WORKERS_H
#define SCALENE_CAPTURE_WORKERS_H

#include "capture/image.h"

/* Notes whether a thread's latest tick or wait is inside a native library. */
void workers_observe(struct image *image, const struct event *event, struct tally *tally);

/* For a tick with no frames: the worker's tally under that line's stack, or NULL if there is none.
 */
struct tally *workers_infer(struct image *image, const struct event *tick);

#endif
