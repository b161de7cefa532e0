/* Decides which of the driver's figures belong to which profiled process, and to what time. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "capture/sources/gpu/poller.h"
#include "capture/sources/gpu/trail.h"
#include "capture/sources/source.h"
#include "target/proc.h"

#define MIN_STEP_NS (4 * NS_PER_MS)
#define MAX_STEP_NS (8 * NS_PER_MS)
/* Steps are given up after this long, if the driver hangs. */
#define MAX_TRAIL_NS (10 * NS_PER_SEC)
#define KEPT_GAPS 16
#define HOST_PID_NAMESPACE 0xeffffffcU

struct gpu {
	enum gpu_choice choice;
	struct gpu_poller *poller; /* NULL if there is nothing to measure */
	GError *why_not;
	GHashTable *trails; /* process id -> struct trail */
	GQueue waiting;     /* struct gpu_reading, not yet applied */
	int64_t stepped_ns; /* 0 after a pause */
	int64_t read_ns;    /* of the last reading applied */
	int64_t loaded_ns;  /* the end of the last sample applied */

	/* NVML does not say how long its samples are, but consecutive ones show it. */
	int64_t gaps_ns[KEPT_GAPS];
	uint64_t gaps;
	int64_t sample_ns; /* 0 until they have */

	bool in_pid_namespace;
	bool is_device_wide;
	bool said_why;
	uint64_t readings, failed_readings;
};

static void gpu_clear(void *state)
{
	struct gpu *gpu = state;
	g_clear_pointer(&gpu->poller, gpu_poller_destroy);
	g_clear_error(&gpu->why_not);
	g_queue_clear_full(&gpu->waiting, (GDestroyNotify)gpu_reading_destroy);
	g_hash_table_unref(gpu->trails);
}

static struct gpu *gpu_of(struct context *context)
{
	static const struct state_type type = { sizeof(struct gpu), gpu_clear, 0 };
	return states_get(&context->states, &type);
}

static void start(struct context *context)
{
	struct gpu *gpu = gpu_of(context);
	gpu->choice = context->options->gpu;
	gpu->trails = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)trail_destroy);
	if (gpu->choice != GPU_UNWANTED)
		gpu->poller = gpu_poller_create(&gpu->why_not);
	if (!gpu->poller && gpu->choice == GPU_WANTED)
		say("the GPU is not measured: %s", gpu->why_not->message);
	struct stat namespace;
	gpu->in_pid_namespace = stat("/proc/self/ns/pid", &namespace) == 0 &&
				namespace.st_ino != HOST_PID_NAMESPACE;
}

static int compare_times(const void *left, const void *right)
{
	return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

/* An idle process has no samples, so some gaps are several long: take the lower quartile. */
static void learn_sample_length(struct gpu *gpu, const GArray *loads)
{
	for (guint i = 0; i < loads->len; i++) {
		const struct gpu_load *load = &g_array_index(loads, struct gpu_load, i);
		if (!load->pid || !load->gap_ns)
			continue;
		gpu->gaps_ns[gpu->gaps++ % KEPT_GAPS] = load->gap_ns;
		size_t count = MIN(gpu->gaps, KEPT_GAPS);
		int64_t sorted[KEPT_GAPS];
		memcpy(sorted, gpu->gaps_ns, sizeof(sorted));
		qsort(sorted, count, sizeof(sorted[0]), compare_times);
		gpu->sample_ns = sorted[count / 4];
	}
}

static int64_t likely_sample_ns(const struct gpu *gpu)
{
	return gpu->sample_ns ? gpu->sample_ns : GPU_SHORTEST_SAMPLE_NS;
}

static int64_t load_length_ns(const struct gpu *gpu, const struct gpu_load *load)
{
	int64_t usual_ns = likely_sample_ns(gpu);
	bool follows_on = load->gap_ns && (!load->pid || load->gap_ns < usual_ns * 3 / 2);
	return follows_on ? load->gap_ns : usual_ns;
}

static const struct gpu_tenant *find_tenant(const GArray *tenants, pid_t pid)
{
	for (guint i = 0; tenants && i < tenants->len; i++)
		if (g_array_index(tenants, struct gpu_tenant, i).pid == pid)
			return &g_array_index(tenants, struct gpu_tenant, i);
	return NULL;
}

/* Inside a container, many drivers give the host's PIDs, which we cannot translate. */
static bool has_foreign_pids(const struct gpu *gpu, const GArray *tenants)
{
	for (guint i = 0; gpu->in_pid_namespace && i < tenants->len; i++)
		if (kill(g_array_index(tenants, struct gpu_tenant, i).pid, 0) != 0 &&
		    errno == ESRCH)
			return true;
	return false;
}

static bool uses_driver(struct trail *trail)
{
	if (!trail->maps_driver && now_ns() >= trail->next_maps_ns) {
		g_autofree char *maps = proc_read(trail->pid, "maps");
		trail->maps_driver = maps && strstr(maps, "/dev/nvidia");
		trail->next_maps_ns = now_ns() + NS_PER_SEC;
	}
	return trail->maps_driver;
}

/* What one reading says about one process. */
struct share {
	double mb;
	bool is_device_wide;
	bool is_unknown;
};

static void apply_device(struct gpu *gpu, struct trail *trail, const struct gpu_reading *reading,
			 unsigned index, struct share *share)
{
	const struct gpu_device_reading *device = &reading->device[index];
	uint64_t bit = UINT64_C(1) << index;
	if (device->failed) {
		share->is_unknown |= !trail->devices || trail->devices & bit;
		return;
	}
	const struct gpu_tenant *tenant = find_tenant(device->tenants, trail->pid);
	bool may_be_hidden = !tenant && device->tenants && !trail->is_listed &&
			     has_foreign_pids(gpu, device->tenants) && uses_driver(trail);
	bool may_be_here = tenant || !device->tenants || may_be_hidden;
	bool takes_all_load = may_be_here && (!device->splits_load || may_be_hidden);
	bool takes_all_memory = may_be_here && (!tenant || tenant->mb < 0) && device->used_mb > 0;
	trail->is_listed |= tenant != NULL;
	trail->devices |= tenant || takes_all_load ? bit : 0;
	share->is_device_wide |= takes_all_load || takes_all_memory;
	share->mb += takes_all_memory ? device->used_mb : tenant ? MAX(tenant->mb, 0) : 0;

	for (guint i = 0; i < device->loads->len; i++) {
		const struct gpu_load *load = &g_array_index(device->loads, struct gpu_load, i);
		if (load->pid != (takes_all_load ? 0 : trail->pid))
			continue;
		trail->devices |= bit;
		trail_add_load(trail, load->time_ns - load_length_ns(gpu, load), load->time_ns,
			       load->share);
		gpu->loaded_ns = MAX(gpu->loaded_ns, load->time_ns);
	}
}

static void apply_reading(struct gpu *gpu, const struct gpu_reading *reading)
{
	guint count = g_hash_table_size(gpu->trails);
	g_autoptr(GList) trails = g_hash_table_get_values(gpu->trails);
	g_autofree struct share *shares = g_new0(struct share, count);
	struct share *share = shares;
	unsigned sharers = 0;
	for (const GList *at = trails; at; at = at->next, share++) {
		for (unsigned index = 0; index < reading->devices; index++)
			apply_device(gpu, at->data, reading, index, share);
		sharers += share->is_device_wide;
	}
	gpu->is_device_wide |= sharers > 0;

	/* Each process that is given the whole device counts in part, so that the totals are right.
	 */
	int64_t from_ns = MAX(gpu->read_ns, reading->time_ns - GPU_LONGEST_SAMPLE_NS);
	share = shares;
	for (const GList *at = trails; at; at = at->next, share++)
		if (!share->is_unknown)
			trail_observe(at->data, from_ns, reading->time_ns, share->mb,
				      share->is_device_wide ? 1.0 / sharers : 1);
	gpu->read_ns = reading->time_ns;
}

static void take_readings(struct gpu *gpu)
{
	for (struct gpu_reading *reading; (reading = gpu_poller_take(gpu->poller));) {
		bool failed = false;
		for (unsigned i = 0; i < reading->devices; i++) {
			learn_sample_length(gpu, reading->device[i].loads);
			failed |= reading->device[i].failed;
		}
		gpu->readings++;
		gpu->failed_readings += failed;
		g_queue_push_tail(&gpu->waiting, reading);
	}
}

static void apply_readings(struct gpu *gpu, int64_t until_ns)
{
	for (struct gpu_reading *reading;
	     (reading = g_queue_peek_head(&gpu->waiting)) && reading->time_ns <= until_ns;) {
		apply_reading(gpu, reading);
		gpu_reading_destroy(g_queue_pop_head(&gpu->waiting));
	}
}

static void extend_trails(struct gpu *gpu, GHashTable *processes, int64_t time_ns)
{
	GHashTableIter iterator;
	void *id = NULL;
	struct process *process = NULL;
	g_hash_table_iter_init(&iterator, processes);
	while (g_hash_table_iter_next(&iterator, &id, (void **)&process)) {
		if (!process_is_alive(process))
			continue;
		if (!g_hash_table_contains(gpu->trails, id))
			g_hash_table_insert(gpu->trails, id, trail_create(process->pid));
		trail_extend(g_hash_table_lookup(gpu->trails, id), process, gpu->stepped_ns,
			     time_ns);
	}
}

static void charge_trails(struct gpu *gpu, GHashTable *processes, int64_t until_ns)
{
	GHashTableIter iterator;
	void *id = NULL;
	struct trail *trail = NULL;
	g_hash_table_iter_init(&iterator, gpu->trails);
	while (g_hash_table_iter_next(&iterator, &id, (void **)&trail)) {
		trail_charge(trail, until_ns);
		if (!trail->steps->len && !g_hash_table_contains(processes, id))
			g_hash_table_iter_remove(&iterator);
	}
}

static void say_why_not(struct gpu *gpu)
{
	const char *trouble = gpu_poller_trouble(gpu->poller);
	if (gpu->choice != GPU_WANTED || gpu->said_why || !trouble)
		return;
	say("cannot read the GPU: %s", trouble);
	gpu->said_why = true;
}

static int64_t step(struct context *context, GHashTable *processes)
{
	struct gpu *gpu = gpu_of(context);
	if (!gpu->poller)
		return INT64_MAX;
	int64_t time_ns = context_now_ns(context);
	if (time_ns - gpu->stepped_ns < MIN_STEP_NS)
		return gpu->stepped_ns + MAX_STEP_NS;
	if (gpu->stepped_ns)
		extend_trails(gpu, processes, time_ns);
	gpu->stepped_ns = time_ns;
	take_readings(gpu);
	say_why_not(gpu);

	/* A first sample waits for the second, which shows how long it was. */
	apply_readings(gpu, gpu->sample_ns ? time_ns : time_ns - GPU_LONGEST_SAMPLE_NS);
	int64_t longest_ns =
		gpu->sample_ns && !gpu->is_device_wide ? gpu->sample_ns : GPU_LONGEST_SAMPLE_NS;
	charge_trails(gpu, processes,
		      MAX(gpu->read_ns - 2 * (longest_ns + GPU_POLL_NS), time_ns - MAX_TRAIL_NS));
	return time_ns + MAX_STEP_NS;
}

/* It lets go of every tally. */
static void settle(struct context *context)
{
	struct gpu *gpu = gpu_of(context);
	if (!gpu->poller)
		return;
	take_readings(gpu);
	say_why_not(gpu);
	apply_readings(gpu, INT64_MAX);
	/* The driver has yet to report on the last moments. To call them idle would be wrong. */
	int64_t known_ns = MAX(gpu->loaded_ns, gpu->read_ns - likely_sample_ns(gpu));
	FOR_EACH_VALUE (struct trail, trail, gpu->trails) {
		trail_charge(trail, known_ns);
		trail_abandon(trail);
	}
	gpu->stepped_ns = 0;
}

static void describe(struct context *context, struct profile *profile)
{
	const struct gpu *gpu = gpu_of(context);
	if (gpu->choice == GPU_UNWANTED)
		return;
	const char *trouble = gpu->poller ? gpu_poller_trouble(gpu->poller) : gpu->why_not->message;
	profile->has_gpu =
		gpu->readings > gpu->failed_readings || profile->totals.of[GPU_OBSERVED_SEC] > 0;
	if (!profile->has_gpu) {
		if (gpu->choice == GPU_WANTED || gpu->readings)
			profile_add_note(profile, "The GPU was not measured: %s.",
					 trouble ? trouble
						 : "the driver had not answered by the end");
		return;
	}
	profile->trust.is_estimate[GPU_SEC] = true;
	profile->trust.gpu_is_device_wide = gpu->is_device_wide;
	if (gpu->is_device_wide)
		profile_add_note(
			profile,
			"The GPU's figures are device-wide (marked * in the text report): the "
			"driver could not tell the profiled processes from others.");
	if (gpu->failed_readings)
		profile_add_note(profile,
				 "%" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT
				 " GPU readings failed, and the "
				 "GPU's figures leave that time out: %s.",
				 gpu->failed_readings, gpu->readings, trouble);
	else if (trouble)
		profile_add_note(profile, "The GPU's figures are incomplete: %s.", trouble);
}

const struct source gpu_source = {
	.start = start,
	.step = step,
	.settle = settle,
	.describe = describe,
};
