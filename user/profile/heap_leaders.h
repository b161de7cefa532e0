/* The one holder that best names what is large in a heap, or what grows. */
#ifndef SCALENE_PROFILE_HEAP_LEADERS_H
#define SCALENE_PROFILE_HEAP_LEADERS_H

#include "profile/heap.h"

/* These take a finished heap, and return an index or NO_HOLDER. */
int heap_largest_holder(const struct heap *heap);
/* There is one only if the process grew between two looks, and the holder is a good part of that.
 */
int heap_growing_holder(const struct heap *heap);

/* Whether so much is more than the noise between two looks at a busy process. */
bool heap_is_notable_growth(const struct heap *heap, double mb);
/* Of what the program has asked for. Garbage and free space come and go. */
double heap_live_growth_mb(const struct heap *heap);
/* Whether memory has changed much since the look, if this is what is in RAM now. */
bool heap_is_outdated(const struct heap *heap, double resident_mb);

#endif
