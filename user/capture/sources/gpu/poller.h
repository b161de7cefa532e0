/* Reads the GPUs on a thread of its own, because the driver can block for seconds. */
#ifndef SCALENE_CAPTURE_SOURCES_GPU_POLLER_H
#define SCALENE_CAPTURE_SOURCES_GPU_POLLER_H

#include <sys/types.h>

#include "util/util.h"

#define MAX_GPUS 64
#define GPU_POLL_NS (50 * NS_PER_MS)
/* NVML's samples are from 1/6 to 1 second long, by product. The longest here allows for jitter. */
#define GPU_SHORTEST_SAMPLE_NS (NS_PER_SEC / 6)
#define GPU_LONGEST_SAMPLE_NS (1100 * NS_PER_MS)

/* How busy a device was, in a sample that ended at time_ns. */
struct gpu_load {
	pid_t pid; /* 0 for the whole device */
	double share;
	int64_t time_ns;
	int64_t gap_ns; /* since the last one for this PID; 0 if that was long ago */
};

struct gpu_tenant {
	pid_t pid;
	double mb; /* negative if the driver does not say */
};

struct gpu_device_reading {
	bool failed;
	bool splits_load; /* into processes */
	double used_mb;
	GArray *loads;   /* struct gpu_load */
	GArray *tenants; /* struct gpu_tenant; NULL if the driver does not list them */
};

struct gpu_reading {
	int64_t time_ns;
	unsigned devices;
	struct gpu_device_reading device[MAX_GPUS];
};
void gpu_reading_destroy(struct gpu_reading *reading);

struct gpu_poller;

/* Fails at once if there is no driver. Starting the driver may fail later. */
struct gpu_poller *gpu_poller_create(GError **error);
/* It does not wait for a driver that hangs. */
void gpu_poller_destroy(struct gpu_poller *poller);

/* Returns the oldest reading, or NULL. The devices are left alone while nobody asks. */
struct gpu_reading *gpu_poller_take(struct gpu_poller *poller);
/* Why the start or the latest failed reading failed, or NULL. */
const char *gpu_poller_trouble(struct gpu_poller *poller);

#endif
