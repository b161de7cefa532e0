#include "capture/sources/gpu/nvml.h"

#include <dlfcn.h>

/* No directory: we may be root, so only the loader's own search path may supply it. */
#define LIBRARY "libnvidia-ml.so.1"

#define CALL(member) offsetof(struct nvml, member)

/* Of two names for one call, the first that exists is used. */
static const struct {
	const char *name;
	size_t offset;
	bool is_needed;
} calls[] = {
	{ "nvmlInit_v2", CALL(init), true },
	{ "nvmlShutdown", CALL(shutdown), true },
	{ "nvmlDeviceGetCount_v2", CALL(device_count), true },
	{ "nvmlDeviceGetHandleByIndex_v2", CALL(device_at), true },
	{ "nvmlDeviceGetUtilizationRates", CALL(utilization), true },
	{ "nvmlDeviceGetMemoryInfo", CALL(memory), false },
	{ "nvmlDeviceGetMemoryInfo_v2", CALL(memory_v2), false },
	/* Both take the same struct, but early 535 drivers gave _v3 a longer one. */
	{ "nvmlDeviceGetComputeRunningProcesses_v2", CALL(processes), false },
	{ "nvmlDeviceGetComputeRunningProcesses_v3", CALL(processes), false },
	{ "nvmlDeviceGetProcessUtilization", CALL(process_samples), false },
	{ "nvmlDeviceGetSamples", CALL(device_samples), false },
	{ "nvmlErrorString", CALL(error_text), false },
};

bool nvml_load(struct nvml *nvml, GError **error)
{
	*nvml = (struct nvml){ 0 };
	void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL);
	if (!library)
		return fail(error,
			    "no NVIDIA driver was found (%s); install it, or in a container "
			    "pass the GPU through",
			    dlerror());
	for (size_t i = 0; i < G_N_ELEMENTS(calls); i++) {
		void **call = G_STRUCT_MEMBER_P(nvml, calls[i].offset);
		if (!*call)
			*call = dlsym(library, calls[i].name);
		if (!*call && calls[i].is_needed)
			return fail(error, LIBRARY " has no %s; upgrade the NVIDIA driver",
				    calls[i].name);
	}
	return true;
}

char *nvml_describe(const struct nvml *nvml, int status)
{
	const char *text = nvml->error_text ? nvml->error_text(status) : NULL;
	return text ? g_utf8_make_valid(text, -1) : g_strdup_printf("NVML error %d", status);
}
