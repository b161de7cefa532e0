#include "capture/sources/gpu/poller.h"

#include <signal.h>
#include <stdatomic.h>

#include "capture/sources/gpu/nvml.h"

#define NS_PER_US 1000
/* Processes on one device, or samples in one answer. */
#define MAX_ENTRIES 4096
#define UNASKED_PATIENCE_NS (4 * GPU_POLL_NS)
#define SHUTDOWN_PATIENCE_US (100 * G_TIME_SPAN_MILLISECOND)

struct device {
	struct nvml_device *handle;
	uint64_t process_samples_us, device_samples_us; /* the latest that we have seen */
	GHashTable *latest; /* PID -> int64_t, the end of its last sample */
};

/* The thread shares it, and may outlive its creator's hold on it. */
struct gpu_poller {
	GAsyncQueue *readings, *stop, *stopped;
	_Atomic int64_t asked_ns;
	const char *_Atomic trouble; /* interned */

	/* Only the thread touches these. */
	struct nvml nvml;
	unsigned devices;
	struct device device[MAX_GPUS];
	union {
		struct nvml_process processes[MAX_ENTRIES];
		struct nvml_process_sample process_samples[MAX_ENTRIES];
		struct nvml_device_sample device_samples[MAX_ENTRIES];
	} answer;
};

void gpu_reading_destroy(struct gpu_reading *reading)
{
	for (unsigned i = 0; i < reading->devices; i++) {
		g_array_unref(reading->device[i].loads);
		g_clear_pointer(&reading->device[i].tenants, g_array_unref);
	}
	g_free(reading);
}

static void set_trouble(struct gpu_poller *poller, const char *what, int status)
{
	g_autofree char *cause = nvml_describe(&poller->nvml, status);
	g_autofree char *text = g_strdup_printf("%s (%s); check it with nvidia-smi", what, cause);
	poller->trouble = g_intern_string(text);
}

/* Returns whether the call gave an answer. A call that this device never answers is no failure. */
static bool is_answered(struct gpu_poller *poller, struct gpu_device_reading *reading, int status)
{
	if (status != NVML_SUCCESS && status != NVML_NOT_SUPPORTED &&
	    status != NVML_NO_PERMISSION && status != NVML_FUNCTION_NOT_FOUND) {
		set_trouble(poller, "the driver gave an error", status);
		reading->failed = true;
	}
	return status == NVML_SUCCESS;
}

static void add_load(struct device *device, GArray *loads, uint32_t pid, uint32_t percent,
		     uint64_t epoch_us)
{
	/* Drivers have been seen to leave junk in the array. */
	if (percent > 100 || pid > INT32_MAX || epoch_us > INT64_MAX / NS_PER_US)
		return;
	int64_t age_ns = MAX(g_get_real_time() - (int64_t)epoch_us, 0) * NS_PER_US;
	struct gpu_load load = { (pid_t)pid, percent / 100.0, now_ns() - age_ns, 0 };
	const int64_t *latest_ns = g_hash_table_lookup(device->latest, GUINT_TO_POINTER(pid));
	if (latest_ns && load.time_ns - *latest_ns < NS_PER_MS)
		return; /* the same sample again */
	if (latest_ns && load.time_ns - *latest_ns <= GPU_LONGEST_SAMPLE_NS)
		load.gap_ns = load.time_ns - *latest_ns;
	if (g_hash_table_size(device->latest) == MAX_ENTRIES)
		g_hash_table_remove_all(device->latest);
	g_hash_table_insert(device->latest, GUINT_TO_POINTER(pid),
			    g_memdup2(&load.time_ns, sizeof(load.time_ns)));
	g_array_append_val(loads, load);
}

/* The driver averages over all that it has since the given time, so that must be recent. */
static uint64_t recent_us(uint64_t seen_us)
{
	uint64_t now_us = (uint64_t)g_get_real_time();
	return CLAMP(seen_us, now_us - GPU_LONGEST_SAMPLE_NS / NS_PER_US, now_us);
}

/* Having no new sample is an answer too. */
static bool has_samples(struct gpu_poller *poller, struct gpu_device_reading *reading, int status,
			unsigned *count)
{
	*count = status == NVML_SUCCESS ? MIN(*count, MAX_ENTRIES) : 0;
	return status == NVML_NOT_FOUND || is_answered(poller, reading, status);
}

static bool read_process_loads(struct gpu_poller *poller, struct device *device,
			       struct gpu_device_reading *reading)
{
	if (!poller->nvml.process_samples)
		return false;
	struct nvml_process_sample *samples = poller->answer.process_samples;
	unsigned count = MAX_ENTRIES;
	int status = poller->nvml.process_samples(device->handle, samples, &count,
						  recent_us(device->process_samples_us));
	bool is_supported = has_samples(poller, reading, status, &count);
	for (unsigned i = 0; i < count; i++) {
		if (!samples[i].pid || samples[i].percent > 100)
			continue;
		add_load(device, reading->loads, samples[i].pid, samples[i].percent,
			 samples[i].epoch_us);
		device->process_samples_us = MAX(device->process_samples_us, samples[i].epoch_us);
	}
	return is_supported;
}

static bool read_device_loads(struct gpu_poller *poller, struct device *device,
			      struct gpu_device_reading *reading)
{
	const struct nvml *nvml = &poller->nvml;
	struct nvml_device_sample *samples = poller->answer.device_samples;
	unsigned count = MAX_ENTRIES;
	int value_type = 0;
	int status = nvml->device_samples
			     ? nvml->device_samples(device->handle, NVML_GPU_UTILIZATION_SAMPLES,
						    recent_us(device->device_samples_us),
						    &value_type, &count, samples)
			     : NVML_NOT_SUPPORTED;
	if (has_samples(poller, reading, status, &count)) {
		for (unsigned i = 0; i < count; i++) {
			add_load(device, reading->loads, 0, samples[i].percent,
				 samples[i].epoch_us);
			device->device_samples_us =
				MAX(device->device_samples_us, samples[i].epoch_us);
		}
		return true;
	}
	/* This one does not say when its sample was taken, so it is charged late. */
	struct nvml_utilization utilization = { 0 };
	if (!is_answered(poller, reading, nvml->utilization(device->handle, &utilization)))
		return false;
	add_load(device, reading->loads, 0, utilization.percent, (uint64_t)g_get_real_time());
	return true;
}

static void read_memory(struct gpu_poller *poller, struct device *device,
			struct gpu_device_reading *reading)
{
	const struct nvml *nvml = &poller->nvml;
	struct nvml_memory memory = { 0 };
	struct nvml_memory_v2 parts = { .version = NVML_MEMORY_V2 };
	/* Some drivers have version 2 and fail it, so only version 1's error counts. */
	if (nvml->memory_v2 && nvml->memory_v2(device->handle, &parts) == NVML_SUCCESS)
		reading->used_mb = (double)parts.used_bytes / BYTES_PER_MB;
	else if (nvml->memory &&
		 is_answered(poller, reading, nvml->memory(device->handle, &memory)))
		reading->used_mb = (double)memory.used_bytes / BYTES_PER_MB;

	struct nvml_process *processes = poller->answer.processes;
	unsigned count = MAX_ENTRIES;
	if (!nvml->processes ||
	    !is_answered(poller, reading, nvml->processes(device->handle, &count, processes)))
		return;
	reading->tenants = g_array_new(FALSE, FALSE, sizeof(struct gpu_tenant));
	for (unsigned i = 0; i < MIN(count, MAX_ENTRIES); i++) {
		uint64_t bytes = processes[i].used_bytes;
		struct gpu_tenant tenant = { (pid_t)processes[i].pid,
					     bytes == NVML_VALUE_NOT_AVAILABLE
						     ? -1
						     : (double)bytes / BYTES_PER_MB };
		if (tenant.pid > 0)
			g_array_append_val(reading->tenants, tenant);
	}
}

static struct gpu_reading *read_devices(struct gpu_poller *poller)
{
	struct gpu_reading *whole = g_new0(struct gpu_reading, 1);
	whole->devices = poller->devices;
	for (unsigned i = 0; i < poller->devices; i++) {
		struct gpu_device_reading *reading = &whole->device[i];
		reading->loads = g_array_new(FALSE, FALSE, sizeof(struct gpu_load));
		reading->splits_load = read_process_loads(poller, &poller->device[i], reading);
		if (!read_device_loads(poller, &poller->device[i], reading) &&
		    !reading->splits_load && !reading->failed)
			poller->trouble = "a device gives no utilisation, as under MIG";
		read_memory(poller, &poller->device[i], reading);
	}
	whole->time_ns = now_ns();
	return whole;
}

static void open_devices(struct gpu_poller *poller)
{
	unsigned count = 0;
	int status = poller->nvml.device_count(&count);
	for (unsigned i = 0; i < count && poller->devices < MAX_GPUS; i++) {
		struct device *device = &poller->device[poller->devices];
		/* The count includes devices that are not ours to use. */
		status = poller->nvml.device_at(i, &device->handle);
		if (status != NVML_SUCCESS)
			continue;
		device->latest = g_hash_table_new_full(NULL, NULL, NULL, g_free);
		poller->devices++;
	}
	if (!poller->devices)
		set_trouble(poller, "the driver has no device that can be opened",
			    status == NVML_SUCCESS ? NVML_NOT_FOUND : status);
}

static void poller_clear(void *data)
{
	struct gpu_poller *poller = data;
	for (unsigned i = 0; i < poller->devices; i++)
		g_hash_table_unref(poller->device[i].latest);
	g_async_queue_unref(poller->readings);
	g_async_queue_unref(poller->stop);
	g_async_queue_unref(poller->stopped);
}

static void *poll_until_stopped(void *data)
{
	struct gpu_poller *poller = data;
	int status = poller->nvml.init();
	if (status == NVML_SUCCESS) {
		open_devices(poller);
		for (bool goes_on = poller->devices; goes_on;
		     goes_on = !g_async_queue_timeout_pop(poller->stop, GPU_POLL_NS / NS_PER_US))
			if (now_ns() - poller->asked_ns < UNASKED_PATIENCE_NS)
				g_async_queue_push(poller->readings, read_devices(poller));
		poller->nvml.shutdown();
	} else {
		set_trouble(poller, "the NVIDIA driver did not start", status);
	}
	g_async_queue_push(poller->stopped, poller);
	g_atomic_rc_box_release_full(poller, poller_clear);
	return NULL;
}

struct gpu_poller *gpu_poller_create(GError **error)
{
	struct nvml nvml;
	if (!nvml_load(&nvml, error))
		return NULL;
	struct gpu_poller *poller = g_atomic_rc_box_new0(struct gpu_poller);
	poller->nvml = nvml;
	poller->asked_ns = now_ns();
	poller->readings = g_async_queue_new_full((GDestroyNotify)gpu_reading_destroy);
	poller->stop = g_async_queue_new();
	poller->stopped = g_async_queue_new();

	/* Signals are for the main thread, not for this one or any that the driver starts. */
	sigset_t all;
	sigset_t before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	g_thread_unref(g_thread_new("gpu", poll_until_stopped, g_atomic_rc_box_acquire(poller)));
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return poller;
}

void gpu_poller_destroy(struct gpu_poller *poller)
{
	g_async_queue_push(poller->stop, poller);
	g_async_queue_timeout_pop(poller->stopped, SHUTDOWN_PATIENCE_US);
	g_atomic_rc_box_release_full(poller, poller_clear);
}

struct gpu_reading *gpu_poller_take(struct gpu_poller *poller)
{
	poller->asked_ns = now_ns();
	return g_async_queue_try_pop(poller->readings);
}

const char *gpu_poller_trouble(struct gpu_poller *poller)
{
	return poller->trouble;
}
