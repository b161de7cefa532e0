/*
 * The part of NVIDIA's management library that we call, loaded at run time. Every call only
 * reads: none changes a device's settings.
 */
#ifndef SCALENE_CAPTURE_SOURCES_GPU_NVML_H
#define SCALENE_CAPTURE_SOURCES_GPU_NVML_H

#include "util/util.h"

enum nvml_status {
	NVML_SUCCESS = 0,
	NVML_NOT_SUPPORTED = 3,
	NVML_NO_PERMISSION = 4,
	NVML_NOT_FOUND = 6,
	NVML_FUNCTION_NOT_FOUND = 13,
};

#define NVML_VALUE_NOT_AVAILABLE UINT64_MAX
#define NVML_GPU_UTILIZATION_SAMPLES 1

struct nvml_device;

/* nvmlProcessInfo_v2_t */
struct nvml_process {
	uint32_t pid;
	uint64_t used_bytes;
	uint32_t gpu_instance, compute_instance;
};

/* nvmlProcessUtilizationSample_t */
struct nvml_process_sample {
	uint32_t pid;
	uint64_t epoch_us;
	uint32_t percent, memory_percent, encoder_percent, decoder_percent;
};

/* nvmlSample_t. Its value is a union of 8 bytes; for utilisation it holds an unsigned int. */
struct nvml_device_sample {
	uint64_t epoch_us;
	uint32_t percent;
};

/* nvmlUtilization_t */
struct nvml_utilization {
	uint32_t percent, memory_percent;
};

/* nvmlMemory_t. What is used includes what the driver reserves for itself. */
struct nvml_memory {
	uint64_t total_bytes, free_bytes, used_bytes;
};

/* nvmlMemory_v2_t. The caller sets its version. */
struct nvml_memory_v2 {
	uint32_t version;
	uint64_t total_bytes, reserved_bytes, free_bytes, used_bytes;
};
#define NVML_MEMORY_V2 (sizeof(struct nvml_memory_v2) | 2U << 24)

/* The calls return an enum nvml_status. Those from `memory` on may be NULL. */
struct nvml {
	int (*init)(void);
	int (*shutdown)(void);
	int (*device_count)(unsigned *count);
	int (*device_at)(unsigned index, struct nvml_device **device);
	int (*utilization)(struct nvml_device *device, struct nvml_utilization *utilization);
	int (*memory)(struct nvml_device *device, struct nvml_memory *memory);
	int (*memory_v2)(struct nvml_device *device, struct nvml_memory_v2 *memory);
	int (*processes)(struct nvml_device *device, unsigned *count,
			 struct nvml_process *processes);
	int (*process_samples)(struct nvml_device *device, struct nvml_process_sample *samples,
			       unsigned *count, uint64_t after_epoch_us);
	int (*device_samples)(struct nvml_device *device, int kind, uint64_t after_epoch_us,
			      int *value_type, unsigned *count, struct nvml_device_sample *samples);
	const char *(*error_text)(int status);
};

/* Makes no call yet. The library stays loaded. */
bool nvml_load(struct nvml *nvml, GError **error);
char *nvml_describe(const struct nvml *nvml, int status);

#endif
