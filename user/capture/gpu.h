/* Charges the GPU's utilisation and memory to the stacks that were running meanwhile. */
#ifndef SCALENE_CAPTURE_GPU_H
#define SCALENE_CAPTURE_GPU_H

#include "capture/capture.h"

struct gpu;

/* Returns NULL if there is nothing to measure. The functions below accept that. */
struct gpu *gpu_create(enum gpu_choice choice, struct profile *notes);
void gpu_destroy(struct gpu *gpu);

/* Call it every few milliseconds while the capture is on. `images` maps ids to struct image. */
void gpu_step(struct gpu *gpu, GHashTable *images);
/* Charges what it can, and lets go of every tally: the capture goes off, or its recording ends. */
void gpu_settle(struct gpu *gpu);
/* Sets has_gpu, the marks of trust and any notes. It may be called on many profiles. */
void gpu_describe(const struct gpu *gpu, struct profile *profile);

#endif
