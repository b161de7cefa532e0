/* Samples suspended asyncio tasks from user space: they run on no thread, so BPF never sees them.
 */
#ifndef SCALENE_CAPTURE_AWAITS_H
#define SCALENE_CAPTURE_AWAITS_H

#include "capture/image.h"

/* Takes a sample if the image uses asyncio. Returns whether it had to choose among its tasks. */
bool awaits_sample(struct image *image, struct runtime_finder *finder, GRand *random);

#endif
