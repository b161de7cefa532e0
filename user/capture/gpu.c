#include "capture/gpu.h"

struct gpu *gpu_create(enum gpu_choice choice, struct profile *notes)
{
	return NULL;
}

void gpu_destroy(struct gpu *gpu)
{
}

void gpu_step(struct gpu *gpu, GHashTable *images)
{
}

void gpu_settle(struct gpu *gpu)
{
}

void gpu_describe(const struct gpu *gpu, struct profile *profile)
{
}
