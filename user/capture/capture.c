#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "capture/session.h"
#include "capture/uprobes.h"
#include "profile/summarize.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"
/* A period a little off the round number does not lock on to a program's own 1 or 10 ms cycle. */
#define PERIOD_SKEW 0.983
#define RING_BYTES (8U << 20)
#define EXACT_RING_BYTES (64U << 20)
#define POLL_MS 8
#define NICENESS (-10)
#define TIDYING_PAUSE_NS (100 * NS_PER_MS)
/* A process this young may be a wrapper that is about to exec Python. */
#define YOUNG_PROCESS_NS (500 * NS_PER_MS)

struct capture *capture_create(const struct capture_options *options)
{
	struct capture *capture = g_new0(struct capture, 1);
	capture->options = options;
	capture->period_ns = (int64_t)(options->period_sec * PERIOD_SKEW * NS_PER_SEC + 0.5);
	capture->finder = runtime_finder_create();
	capture->images = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)image_destroy);
	capture->recording = recording_create(&options->scope);
	capture->random = g_rand_new_with_seed(1);
	capture->profile = profile_create();
	capture->profile->has_memory = options->memory;
	capture->gpu = gpu_create(options->gpu, capture->profile);
	return capture;
}

void capture_destroy(struct capture *capture)
{
	if (!capture)
		return;
	if (capture->probes)
		processes_end_all(capture, now_ns());
	gpu_destroy(capture->gpu);
	probes_destroy(capture->probes);
	kernel_destroy(capture->kernel);
	g_hash_table_unref(capture->images);
	recording_destroy(capture->recording);
	runtime_finder_destroy(capture->finder);
	profile_destroy(capture->profile);
	g_rand_free(capture->random);
	g_clear_error(&capture->refusal);
	g_free(capture);
}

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

static bool start_kernel(struct capture *capture, GError **error)
{
	/* Two perf events for each CPU, and links for each process. */
	struct rlimit descriptors;
	if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
		descriptors.rlim_cur = descriptors.rlim_max;
		setrlimit(RLIMIT_NOFILE, &descriptors);
	}
	/* On a busy host the governor must still get to run. A launched program keeps its own
	 * priority. */
	setpriority(PRIO_PROCESS, 0, MIN(getpriority(PRIO_PROCESS, 0), NICENESS));
	if (!kernel_check(BTF_PATH, error))
		return false;

	struct probe_options probes = choose_probes(capture);
	struct kernel_options options = {
		.period_ns = (uint64_t)capture->period_ns,
		.memory = capture->options->memory,
		.probes = probes.enabled[GROUP_COLLECTOR],
		.multi_probes = probes.multi,
		.ring_bytes = probes.exact ? EXACT_RING_BYTES : RING_BYTES,
		.on_record = events_handle,
		.context = capture,
	};
	capture->kernel = kernel_create(&options, error);
	if (!capture->kernel)
		return false;
	capture->probes = probes_create(&probes, capture->kernel, capture->images);
	return true;
}

static struct image *adopt(struct capture *capture, pid_t pid)
{
	uint32_t id = kernel_adopt(capture->kernel, pid);
	return id ? processes_add(capture, id, pid) : NULL;
}

static bool find_interpreter(struct capture *capture, pid_t pid, struct runtime *runtime,
			     GError **error)
{
	SCOPED_FD int memory_fd = proc_open(pid, "mem", O_RDONLY);
	if (memory_fd < 0 && (errno == EACCES || errno == EPERM))
		return fail(error, "no permission to read process %d; run scalene-bpf with sudo",
			    pid);

	enum runtime_search result = RUNTIME_ABSENT;
	for (int tries = 0; tries < 100; tries++) {
		result = runtime_find(capture->finder, pid, true, runtime, error);
		int64_t age_ns = proc_age_ns(pid);
		if (result == RUNTIME_FOUND || result == RUNTIME_REFUSED || !age_ns ||
		    age_ns > YOUNG_PROCESS_NS)
			break;
		g_usleep(10000);
	}
	if (result != RUNTIME_ABSENT)
		return result != RUNTIME_REFUSED;

	g_autofree char *program = proc_readlink(pid, "exe");
	if (!program)
		return fail(
			error,
			"process %d has exited or is a kernel thread; give the PID of a running "
			"Python process",
			pid);
	return fail(error,
		    "process %d (%s) is not Python; give the PID of a Python process, which "
		    "may be one of its children",
		    pid, program);
}

bool capture_attach(struct capture *capture, pid_t pid, GError **error)
{
	/* Once to refuse quickly, and again because the process may exec while the programs load.
	 */
	struct runtime runtime;
	if (!find_interpreter(capture, pid, &runtime, error) || !start_kernel(capture, error))
		return false;
	struct image *image = adopt(capture, pid);
	if (!find_interpreter(capture, pid, &runtime, error))
		return false;
	if (!image)
		return fail(error, "process %d exited before profiling began", pid);

	capture->profile->attached = true;
	g_autoptr(GArray) descendants = proc_descendants(pid);
	processes_begin_python(capture, image, &runtime);
	for (guint i = 0; i < descendants->len; i++)
		if (g_array_index(descendants, pid_t, i) != getpid())
			adopt(capture, g_array_index(descendants, pid_t, i));
	return true;
}

bool capture_follow(struct capture *capture, pid_t pid, GError **error)
{
	if (!start_kernel(capture, error))
		return false;
	struct image *image = adopt(capture, pid);
	if (!image)
		return fail(error, "the program was killed before it could start");
	image->next_search_ns = 0; /* until it execs, it is a copy of us */
	return true;
}

int capture_fd(const struct capture *capture)
{
	return kernel_ring_fd(capture->kernel);
}

int capture_step(struct capture *capture)
{
	bool more = kernel_drain(capture->kernel);
	int64_t next_search_ns = processes_search(capture);
	probes_govern(capture->probes);
	processes_sample_awaits(capture);
	gpu_step(capture->gpu, capture->images);
	int64_t time_ns = now_ns();
	/* Only when we have caught up, or an image could go before its last events come. */
	if (!more && time_ns >= capture->next_tidying_ns) {
		processes_tidy(capture);
		capture->next_tidying_ns = time_ns + TIDYING_PAUSE_NS;
	}
	return more ? 0 : (int)CLAMP((next_search_ns - time_ns) / NS_PER_MS + 1, 1, POLL_MS);
}

struct capture_progress capture_progress(const struct capture *capture)
{
	const struct recording *recording = capture->recording;
	return (struct capture_progress){
		.elapsed_ns = recording->start_ns ? now_ns() - recording->start_ns : 0,
		.samples = capture->profile->trust.samples,
		.footprint_mb = (double)recording->footprint.bytes / BYTES_PER_MB,
	};
}

struct profile *capture_finish(struct capture *capture, GError **error)
{
	int64_t stop_ns = now_ns();
	kernel_finish(capture->kernel);
	gpu_settle(capture->gpu);
	processes_end_all(capture, stop_ns);
	struct recording *recording = capture->recording;
	if (!recording->start_ns) {
		if (capture->refusal)
			g_propagate_error(error, g_steal_pointer(&capture->refusal));
		else
			fail(error, "the command ran no Python code that could be profiled; give a "
				    "command "
				    "that starts CPython, as in scalene-bpf -- python3 SCRIPT");
		return NULL;
	}

	capture->profile->start_monotonic_sec = (double)recording->start_ns / NS_PER_SEC;
	describe_coverage(capture);
	recording_summarize(recording, MAX(capture->last_end_ns, recording->start_ns),
			    capture->profile);
	describe_host(capture);
	describe_trust(capture);
	gpu_describe(capture->gpu, capture->profile);
	return g_steal_pointer(&capture->profile);
}
