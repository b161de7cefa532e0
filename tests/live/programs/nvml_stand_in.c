/*
 * Stands in for libnvidia-ml.so.1, with one device. Programs append lines to the file named by
 * STAND_IN_LOG: "EPOCH_US PID PERCENT MB" sets a process's use from then on, and for PID 0 the
 * PERCENT is a status that every query then returns. As in NVML, utilisation is published only at
 * the end of each sample period. STAND_IN_QUIRKS holds the words that has_quirk() asks for.
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#define MAX_CHANGES 256
#define RESERVED_BYTES (600ULL << 20)
#define HOST_PID_OFFSET 4000000

enum {
	SUCCESS,
	INVALID_ARGUMENT = 2,
	NOT_SUPPORTED = 3,
	NOT_FOUND = 6,
	DRIVER_NOT_LOADED = 9,
	UNKNOWN = 999
};

typedef unsigned long long u64;

struct process_info {
	unsigned pid;
	u64 used_gpu_memory;
	unsigned gpu_instance_id, compute_instance_id;
};

struct process_sample {
	unsigned pid;
	u64 time_stamp;
	unsigned sm_util, mem_util, enc_util, dec_util;
};

struct memory_v2 {
	unsigned version;
	u64 total, reserved, free, used;
};

struct sample {
	u64 time_stamp;
	union {
		double real;
		unsigned number;
	} value;
};

static struct change {
	u64 from_us, until_us;
	unsigned pid, percent;
	u64 mb;
} changes[MAX_CHANGES];
static unsigned count;
static u64 now_us, period_us, sampled_us;

static bool has_quirk(const char *word)
{
	const char *quirks = getenv("STAND_IN_QUIRKS");
	return quirks && strstr(quirks, word);
}

/* Returns the status of the moment. */
static int refresh(void)
{
	struct timeval now;
	gettimeofday(&now, NULL);
	now_us = now.tv_sec * 1000000ULL + now.tv_usec;
	period_us = has_quirk("long-samples") ? 500000 : 166667;
	sampled_us = now_us - now_us % period_us;

	int status = SUCCESS;
	FILE *log = fopen(getenv("STAND_IN_LOG"), "r");
	struct change next = { .until_us = ~0ULL };
	for (count = 0; log && count < MAX_CHANGES &&
			fscanf(log, "%llu %u %u %llu", &next.from_us, &next.pid, &next.percent,
			       &next.mb) == 4;) {
		if (!next.pid) {
			status = (int)next.percent;
			continue;
		}
		next.pid += has_quirk("host-pids") ? HOST_PID_OFFSET : 0;
		for (unsigned i = 0; i < count; i++)
			if (changes[i].pid == next.pid && changes[i].until_us == ~0ULL)
				changes[i].until_us = next.from_us;
		changes[count++] = next;
	}
	if (log)
		fclose(log);
	return status;
}

/* In the last whole period; of every process if the PID is 0. */
static unsigned utilisation(unsigned pid)
{
	u64 sum = 0;
	for (const struct change *change = changes; change < changes + count; change++) {
		u64 from_us = sampled_us - period_us;
		from_us = change->from_us > from_us ? change->from_us : from_us;
		u64 until_us = change->until_us < sampled_us ? change->until_us : sampled_us;
		if ((!pid || change->pid == pid) && until_us > from_us)
			sum += change->percent * (until_us - from_us);
	}
	return (unsigned)((sum + period_us / 2) / period_us);
}

int nvmlInit_v2(void)
{
	if (has_quirk("hangs"))
		sleep(1000);
	return has_quirk("no-driver") ? DRIVER_NOT_LOADED : SUCCESS;
}

int nvmlShutdown(void)
{
	return SUCCESS;
}

const char *nvmlErrorString(int status)
{
	return status == DRIVER_NOT_LOADED ? "Driver Not Loaded" : "GPU is lost";
}

int nvmlDeviceGetCount_v2(unsigned *devices)
{
	*devices = 1;
	return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device)
{
	*device = changes;
	return SUCCESS;
}

int nvmlDeviceGetUtilizationRates(void *device, unsigned gpu_and_memory[2])
{
	int status = refresh();
	gpu_and_memory[0] = utilisation(0);
	return status;
}

int nvmlDeviceGetSamples(void *device, int type, u64 last_seen_us, int *value_type,
			 unsigned *samples_count, struct sample *samples)
{
	int status = has_quirk("no-samples") ? NOT_SUPPORTED : refresh();
	if (status || sampled_us <= last_seen_us)
		return status ? status : NOT_FOUND;
	*value_type = 1;
	*samples_count = 1;
	samples[0] = (struct sample){ sampled_us, { .number = utilisation(0) } };
	return SUCCESS;
}

int nvmlDeviceGetMemoryInfo(void *device, u64 total_free_used[3])
{
	int status = refresh();
	total_free_used[2] = RESERVED_BYTES;
	for (unsigned i = 0; i < count; i++)
		total_free_used[2] += changes[i].until_us > now_us ? changes[i].mb << 20 : 0;
	return status;
}

int nvmlDeviceGetMemoryInfo_v2(void *device, struct memory_v2 *memory)
{
	if (has_quirk("bad-memory-v2"))
		return UNKNOWN;
	if (memory->version != 0x02000028)
		return INVALID_ARGUMENT;
	u64 total_free_used[3];
	int status = nvmlDeviceGetMemoryInfo(device, total_free_used);
	memory->reserved = RESERVED_BYTES;
	memory->used = total_free_used[2] - RESERVED_BYTES;
	return status;
}

int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *infos_count,
					    struct process_info *infos)
{
	int status = has_quirk("no-list") ? NOT_SUPPORTED : refresh();
	*infos_count = 0;
	for (unsigned i = 0; !status && i < count; i++)
		if (changes[i].until_us > now_us)
			infos[(*infos_count)++] =
				(struct process_info){ changes[i].pid, changes[i].mb << 20, ~0U,
						       ~0U };
	return status;
}

int nvmlDeviceGetProcessUtilization(void *device, struct process_sample *samples,
				    unsigned *samples_count, u64 last_seen_us)
{
	int status = has_quirk("no-split") ? NOT_SUPPORTED : refresh();
	if (status)
		return status;
	*samples_count = 0;
	for (unsigned i = 0; sampled_us > last_seen_us && i < count; i++)
		if (changes[i].until_us > now_us && utilisation(changes[i].pid))
			samples[(*samples_count)++] =
				(struct process_sample){ .pid = changes[i].pid,
							 .time_stamp = sampled_us,
							 .sm_util = utilisation(changes[i].pid) };
	return *samples_count ? SUCCESS : NOT_FOUND;
}
