/* Captures with BPF. */
#include "capture/tracer.h"

#include <sys/resource.h>

#include "capture/uprobes.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"
#define RING_BYTES (8U << 20)
#define LARGE_RING_BYTES (64U << 20)
#define POLL_NS (8 * NS_PER_MS)
/* Waking is most of what a quiet capture costs us. A flood of events cuts the longer pause short.
 */
#define QUIET_POLL_NS (40 * NS_PER_MS)
#define FLOOD_BYTES (256 << 10)
/* A process has much to be looked up while it starts, and may be gone soon. */
#define YOUTH_NS (250 * NS_PER_MS)
#define NICENESS (-10)
#define TIDYING_PAUSE_NS (100 * NS_PER_MS)

static struct probe_options choose_probes(struct capture *capture)
{
	const struct capture_options *options = capture->options;
	struct probe_options probes = { .overhead_share = options->overhead_percent / 100,
					.exact = options->exact };
	if (!options->exact && options->overhead_percent == 0)
		return probes;
	probes.multi = uprobes_multi_works();
	probes.enabled[GROUP_COLLECTOR] = probes.enabled[GROUP_IMPORTS] = true;
	if (!options->memory)
		return probes;
	probes.enabled[GROUP_COPIES] = true;
	probes.enabled[GROUP_ALLOCATIONS] = uprobes_return_is_safe();
	if (!probes.enabled[GROUP_ALLOCATIONS])
		profile_add_note(
			capture->profile,
			"On this kernel a return probe could kill a program that uses seccomp, so "
			"malloc was not probed. Later stable kernels have a fix.");
	return probes;
}

static bool start(struct capture *capture, GError **error)
{
	if (!kernel_check(BTF_PATH, error))
		return false;
	/* On a busy host the governor must still get to run. A launched program keeps its own
	 * priority. */
	setpriority(PRIO_PROCESS, 0, MIN(getpriority(PRIO_PROCESS, 0), NICENESS));

	struct probe_options probes = choose_probes(capture);
	struct kernel_options options = {
		.period_ns = (uint64_t)capture->period_ns,
		.memory = capture->options->memory,
		.waits = !capture->options->no_waits,
		.native_frames = capture->options->native,
		.no_children = capture->options->no_children,
		.probes = probes.enabled[GROUP_COLLECTOR],
		.multi_probes = probes.multi,
		.ring_bytes =
			probes.exact || capture->options->native ? LARGE_RING_BYTES : RING_BYTES,
		.on_record = events_handle,
		.context = capture,
	};
	capture->kernel = kernel_create(&options, error);
	/* Even if it starts off: what the kernel forbids must be known before the program runs. */
	if (!capture->kernel || !kernel_arm(capture->kernel, error)) {
		g_clear_pointer(&capture->kernel, kernel_destroy);
		return false;
	}
	capture->probes = probes_create(&probes, capture->kernel, capture->images);
	return true;
}

static void destroy(struct capture *capture)
{
	probes_destroy(capture->probes);
	kernel_destroy(capture->kernel);
}

static struct image *adopt(struct capture *capture, pid_t pid)
{
	uint32_t id = kernel_adopt(capture->kernel, pid);
	return id ? processes_add(capture, id, pid) : NULL;
}

static void begin(struct capture *capture, struct image *image)
{
	kernel_configure(capture->kernel, image->id, &image->config);
	if (capture_is_on(capture))
		kernel_adopt(capture->kernel, image->pid);
}

static void end(struct capture *capture, struct image *image, int64_t time_ns, enum release why)
{
	probes_release(capture->probes, image, time_ns, why);
}

static gboolean tidy_image(void *id, void *value, void *context)
{
	struct capture *capture = context;
	struct image *image = value;
	int64_t time_ns = now_ns();
	if (processes_is_stale(image, time_ns)) {
		kernel_forget(capture->kernel, image->id);
		return TRUE;
	}
	if (kernel_losses(capture->kernel, LOST_TASKS) && proc_parent(image->pid) < 0) {
		/* Its exit was among the lost. */
		processes_end(capture, image, time_ns, RELEASE_AT_EXIT);
	} else if (capture_is_on(capture)) {
		heap_audit_check_blocks(image);
		if (stacks_forget_old_code(image))
			kernel_configure(capture->kernel, image->id, &image->config);
	}
	return FALSE;
}

static bool is_quiet(const struct capture *capture, int64_t time_ns)
{
	FOR_EACH_IMAGE (image, capture->images)
		if (time_ns - image->born_ns < YOUTH_NS)
			return false;
	return !capture->gpu && probes_are_quiet(capture->probes);
}

static int64_t step(struct capture *capture)
{
	bool more = kernel_drain(capture->kernel);
	probes_govern(capture->probes);
	int64_t time_ns = now_ns();
	/* Only when we have caught up, or an image could go before its last events come. */
	if (!more && time_ns >= capture->next_tidying_ns) {
		g_hash_table_foreach_remove(capture->images, tidy_image, capture);
		runtime_finder_trim(capture->finder);
		capture->next_tidying_ns = time_ns + TIDYING_PAUSE_NS;
	}
	bool quiet = is_quiet(capture, time_ns);
	kernel_wake_at(capture->kernel, quiet ? FLOOD_BYTES : 0);
	if (more)
		return 0;
	if (!capture->wanted_on)
		return time_ns + TIDYING_PAUSE_NS;
	return time_ns + (quiet ? QUIET_POLL_NS : POLL_NS);
}

static bool prepare(struct capture *capture, GError **error)
{
	if (!kernel_arm(capture->kernel, error))
		return false;
	probes_resume(capture->probes);
	return true;
}

static void switch_on(struct capture *capture)
{
	kernel_resume(capture->kernel);
}

static void switch_off(struct capture *capture, int64_t time_ns)
{
	kernel_pause(capture->kernel);
	probes_pause(capture->probes, time_ns);
}

static void flush(struct capture *capture)
{
	kernel_peek(capture->kernel);
	probes_count_coverage(capture->probes, now_ns());
}

static void finish(struct capture *capture)
{
	kernel_finish(capture->kernel);
}

const struct method tracer_method = {
	.start = start,
	.destroy = destroy,
	.adopt = adopt,
	.begin = begin,
	.end = end,
	.step = step,
	.prepare = prepare,
	.switch_on = switch_on,
	.switch_off = switch_off,
	.flush = flush,
	.finish = finish,
	.describe_coverage = tracer_describe_coverage,
	.describe_trust = tracer_describe_trust,
	.restart = tracer_restart_trust,
};
