#include "capture/bpf/tracer.h"

#include <sys/resource.h>

#include "capture/bpf/hooks.h"
#include "capture/bpf/publish.h"
#include "capture/bpf/tracer_trust.h"
#include "capture/bpf/uprobes.h"
#include "capture/events.h"
#include "capture/rings/rings.h"
#include "capture/sources/cpu_clock.h"
#include "capture/sources/sharing.h"
#include "capture/sources/stacks.h"

#define RING_BYTES (8U << 20)
#define LARGE_RING_BYTES (64U << 20)
#define POLL_NS (8 * NS_PER_MS)
/* Waking is most of what a quiet capture costs us. A flood of events cuts the longer pause short.
 */
#define QUIET_POLL_NS (40 * NS_PER_MS)
/* Once the clock has slowed, the run is no short one. */
#define SETTLED_POLL_NS (100 * NS_PER_MS)
#define FLOOD_BYTES (256 << 10)
/* A process has much to be looked up while it starts, and may be gone soon. */
#define YOUTH_NS (250 * NS_PER_MS)
#define NICENESS (-10)
#define TIDYING_PAUSE_NS (100 * NS_PER_MS)
/* An agent's steps cost more, and go on for ever. The guard must still hear of it in time. */
#define AGENT_QUIET_POLL_NS (250 * NS_PER_MS)

struct tracer {
	struct method method;
	struct context *context;
	struct processes *processes;
	struct kernel *kernel;
	struct probe_options probe_options;
	struct links *links;
	GHashTable *probes; /* struct context -> struct probes: its own, and each service's */
	program_observer observer;
	void *observer_context;
	struct hooks *hooks;
	struct kernel_counts counts_at_rotation;
	int64_t next_tidying_ns;
	bool return_probes_are_unsafe;
	GError *cpu_trouble; /* why some CPUs have no clock */
};

#define FOR_EACH_PROBES(name, tracer) FOR_EACH_VALUE (struct probes, name, (tracer)->probes)

static struct probes *probes_of(const struct tracer *tracer, const struct context *context)
{
	return g_hash_table_lookup(tracer->probes, context);
}

static bool wants_probes(const struct capture_options *options)
{
	return options->exact || options->overhead_percent > 0;
}

static struct probe_options choose_probes(struct tracer *tracer)
{
	const struct capture_options *options = tracer->context->options;
	struct probe_options probes = { .overhead_share = options->overhead_percent / 100,
					.exact = options->exact };
	if (!wants_probes(options))
		return probes;
	probes.multi = uprobes_multi_works();
	/* In an agent, those that trap all the time would come and go in every process for ever. */
	bool all = !options->is_agent;
	probes.enabled[GROUP_COLLECTOR] = probes.enabled[GROUP_IMPORTS] = all;
	if (!options->memory)
		return probes;
	probes.enabled[GROUP_COPIES] = all;
	probes.enabled[GROUP_SAMPLES] = !options->exact && !options->no_preload;
	tracer->return_probes_are_unsafe = !uprobes_return_is_safe();
	probes.enabled[GROUP_ALLOCATIONS] = all && !tracer->return_probes_are_unsafe;
	probes.enabled[GROUP_LARGE_REQUESTS] = probes.enabled[GROUP_ALLOCATIONS] && !options->exact;
	return probes;
}

static void on_record(void *context, const void *record, size_t size)
{
	struct tracer *tracer = context;
	const struct event *event = record;
	if (event->kind != EVENT_CODE_PART) {
		links_notice_drop(tracer->links, (int64_t)event->time_ns);
		rings_deliver(tracer->processes, (int64_t)event->time_ns);
	}
	struct process *parent = event->kind == EVENT_FORK && !event->process
					 ? processes_find(tracer->processes, event->birth.previous)
					 : NULL;
	if (parent)
		probes_free_stray_child(probes_of(tracer, parent->context), parent);
	if (event->kind == EVENT_NEW_PROGRAM)
		tracer->observer(tracer->observer_context, (pid_t)event->birth.pid,
				 (int64_t)event->time_ns);
	events_handle(tracer->processes, record);
}

static struct probes *add_probes(struct tracer *tracer, const struct processes *processes)
{
	struct probes *probes = probes_create(&tracer->probe_options, tracer->kernel, tracer->links,
					      processes->context);
	g_hash_table_insert(tracer->probes, processes->context, probes);
	if (kernel_sees_sharing(tracer->kernel))
		sharing_expect_events(processes->context);
	return probes;
}

static bool load(struct tracer *tracer, GError **error)
{
	if (!kernel_check(BTF_PATH, error))
		return false;
	/* On a busy host the governor must still get to run. A launched program keeps its own
	 * priority. */
	setpriority(PRIO_PROCESS, 0, MIN(getpriority(PRIO_PROCESS, 0), NICENESS));

	struct probe_options probes = tracer->probe_options = choose_probes(tracer);
	const struct capture_options *wanted = tracer->context->options;
	struct kernel_options options = {
		.period_ns = (uint64_t)cpu_clock_period_ns(tracer->context),
		.memory = wanted->memory,
		.waits = !wanted->no_waits,
		.native_frames = wanted->native,
		.no_children = wanted->no_children,
		.probes = wants_probes(wanted),
		.multi_probes = probes.multi,
		.ring_bytes = probes.exact || wanted->native ? LARGE_RING_BYTES : RING_BYTES,
		.on_record = on_record,
		.context = tracer,
	};
	tracer->kernel = kernel_create(&options, error);
	/* Even if it starts off: what the kernel forbids must be known before the program runs. */
	if (tracer->kernel && kernel_arm(tracer->kernel, error))
		tracer->links = links_create(tracer->kernel, tracer->processes, options.probes,
					     probes.multi, error);
	if (!tracer->links)
		return false;
	add_probes(tracer, tracer->processes);
	tracer->hooks = hooks_create(tracer->kernel, tracer->processes);
	return true;
}

static void destroy(struct method *method)
{
	struct tracer *tracer = (struct tracer *)method;
	g_hash_table_unref(tracer->probes);
	g_clear_pointer(&tracer->links, links_destroy);
	hooks_destroy(tracer->hooks);
	kernel_destroy(tracer->kernel);
	g_clear_error(&tracer->cpu_trouble);
	g_free(tracer);
}

static struct process *adopt(struct method *method, pid_t pid)
{
	struct tracer *tracer = (struct tracer *)method;
	uint32_t id = kernel_adopt(tracer->kernel, pid);
	return id ? processes_add(tracer->processes, id, pid) : NULL;
}

static void begin(struct method *method, struct process *process, int64_t time_ns,
		  enum beginning why)
{
	struct tracer *tracer = (struct tracer *)method;
	/* For a fork BPF has copied the parent's, unless we had not published that yet. */
	publish_process(tracer->kernel, process);
	probes_watch(probes_of(tracer, process->context), process, time_ns);
	if (why == BEGINNING_FOUND && context_is_on(tracer->context))
		kernel_adopt(tracer->kernel, process->pid);
}

static void end(struct method *method, struct process *process, int64_t time_ns, enum ending why)
{
	probes_release(probes_of((struct tracer *)method, process->context), process, time_ns, why);
}

static void tidy(struct tracer *tracer, int64_t time_ns)
{
	bool is_on = context_is_on(tracer->context);
	FOR_EACH_PROCESS(process, tracer->processes->by_id)
	{
		if (processes_is_stale(process, time_ns))
			kernel_forget(tracer->kernel, process->id);
		else if (kernel_losses(tracer->kernel, LOST_TASKS) && proc_parent(process->pid) < 0)
			/* Its exit was among the lost. */
			processes_end(tracer->processes, process, time_ns, ENDING_AT_EXIT);
		else if (is_on && process->runs_python &&
			 (stacks_forget_old_code(process) || publish_is_behind(process)))
			publish_process(tracer->kernel, process);
	}
	processes_remove_stale(tracer->processes, time_ns);
	/* An agent's services take turns at that. */
	if (is_on && !tracer->context->options->is_agent)
		processes_tidy(tracer->processes, time_ns);
}

static bool is_quiet(const struct tracer *tracer, int64_t time_ns)
{
	FOR_EACH_PROCESS(process, tracer->context->members)
	if (time_ns - process->born_ns < YOUTH_NS)
		return false;
	FOR_EACH_PROBES(probes, tracer)
	if (!probes_are_quiet(probes))
		return false;
	return rings_are_quiet(tracer->processes);
}

static int64_t poll_pause_ns(const struct tracer *tracer, bool quiet)
{
	if (!quiet)
		return POLL_NS;
	if (tracer->context->options->is_agent)
		return AGENT_QUIET_POLL_NS;
	return cpu_clock_slowing(tracer->context) > 1 ? SETTLED_POLL_NS : QUIET_POLL_NS;
}

static void govern_probes(struct tracer *tracer)
{
	links_step(tracer->links);
	probes_enable(probes_of(tracer, tracer->context), GROUP_WRAPPERS,
		      hooks_want_wrappers(tracer->hooks));
	FOR_EACH_PROBES(probes, tracer)
	probes_govern(probes);
}

static void follow_cpus(struct tracer *tracer)
{
	kernel_set_period(tracer->kernel, (uint64_t)cpu_clock_period_ns(tracer->context));
	if (kernel_clocks_are_stale(tracer->kernel)) {
		g_clear_error(&tracer->cpu_trouble);
		kernel_follow_cpus(tracer->kernel, &tracer->cpu_trouble);
	}
	if (tracer->cpu_trouble)
		profile_add_note(tracer->context->remarks,
				 "After the CPUs changed, some were not sampled: %s.",
				 tracer->cpu_trouble->message);
}

static int64_t step(struct method *method)
{
	struct tracer *tracer = (struct tracer *)method;
	int64_t drained_ns = now_ns();
	bool more = kernel_drain(tracer->kernel);
	if (!more) {
		links_notice_drop(tracer->links, now_ns());
		rings_deliver(tracer->processes, drained_ns);
	}
	govern_probes(tracer);
	int64_t hooks_ns = hooks_govern(tracer->hooks);
	follow_cpus(tracer);
	int64_t time_ns = now_ns();
	/* Only when we have caught up, or a process could go before its last events come. */
	if (!more && time_ns >= tracer->next_tidying_ns) {
		tidy(tracer, time_ns);
		tracer->next_tidying_ns =
			time_ns + context_poll_pause_ns(tracer->context, TIDYING_PAUSE_NS);
	}
	bool quiet = is_quiet(tracer, time_ns);
	kernel_wake_at(tracer->kernel, quiet ? FLOOD_BYTES : 0);
	if (more)
		return 0;
	if (!tracer->context->wanted_on)
		return time_ns + TIDYING_PAUSE_NS;
	return MIN(hooks_ns, time_ns + poll_pause_ns(tracer, quiet));
}

static bool prepare(struct method *method, GError **error)
{
	struct tracer *tracer = (struct tracer *)method;
	if (!kernel_arm(tracer->kernel, error))
		return false;
	FOR_EACH_PROBES(probes, tracer)
	probes_resume(probes);
	return true;
}

static void switch_on(struct method *method)
{
	struct tracer *tracer = (struct tracer *)method;
	kernel_resume(tracer->kernel);
	hooks_resume(tracer->hooks);
}

static void switch_off(struct method *method, int64_t time_ns)
{
	struct tracer *tracer = (struct tracer *)method;
	hooks_pause(tracer->hooks);
	kernel_pause(tracer->kernel);
	g_clear_error(&tracer->cpu_trouble);
	FOR_EACH_PROBES(probes, tracer)
	probes_pause(probes, time_ns);
}

static void flush(struct method *method)
{
	struct tracer *tracer = (struct tracer *)method;
	int64_t drained_ns = now_ns();
	kernel_peek(tracer->kernel);
	hooks_flush(tracer->hooks);
	rings_deliver(tracer->processes, drained_ns);
	FOR_EACH_PROBES(probes, tracer)
	probes_count_coverage(probes, now_ns());
}

static void finish(struct method *method)
{
	struct tracer *tracer = (struct tracer *)method;
	hooks_pause(tracer->hooks);
	kernel_finish(tracer->kernel);
	rings_deliver(tracer->processes, now_ns());
}

static void describe(struct method *method, struct context *context, struct profile *profile)
{
	struct tracer *tracer = (struct tracer *)method;
	const struct probes *probes = probes_of(tracer, context);
	if (tracer->return_probes_are_unsafe && probes_coverage(probes, GROUP_ALLOCATIONS) < 1)
		profile_add_note(
			profile,
			"On this kernel a return probe could kill a program that uses seccomp, so "
			"malloc was not probed. Later stable kernels have a fix.");
	tracer_trust_describe(tracer->kernel, &tracer->counts_at_rotation, probes, profile);
	hooks_describe(tracer->hooks, profile);
}

static void rotate(struct method *method)
{
	struct tracer *tracer = (struct tracer *)method;
	tracer->counts_at_rotation = kernel_counts(tracer->kernel);
	FOR_EACH_PROBES(probes, tracer)
	probes_rotate(probes);
	links_forget_trouble(tracer->links);
	hooks_rotate(tracer->hooks);
}

struct method *tracer_start(struct processes *processes, GError **error)
{
	struct tracer *tracer = g_new0(struct tracer, 1);
	tracer->context = processes->context;
	tracer->processes = processes;
	tracer->probes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)probes_destroy);
	if (!load(tracer, error)) {
		destroy(&tracer->method);
		return NULL;
	}
	tracer->method = (struct method){
		.fd = kernel_ring_fd(tracer->kernel),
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
		.describe = describe,
		.rotate = rotate,
	};
	return &tracer->method;
}

bool tracer_report_programs(struct method *method, int cgroup_fd, program_observer observer,
			    void *context)
{
	struct tracer *tracer = (struct tracer *)method;
	tracer->observer = observer;
	tracer->observer_context = context;
	return kernel_report_programs(tracer->kernel, cgroup_fd);
}

void tracer_add_service(struct method *method, const struct processes *view)
{
	struct probes *probes = add_probes((struct tracer *)method, view);
	if (view->context->wanted_on)
		probes_resume(probes);
}

void tracer_remove_service(struct method *method, const struct processes *view)
{
	g_hash_table_remove(((struct tracer *)method)->probes, view->context);
}

void tracer_allow_probes(struct method *method, const struct processes *view,
			 enum allowance allowance)
{
	struct tracer *tracer = (struct tracer *)method;
	const struct capture_options *options = tracer->context->options;
	if (!wants_probes(options) || !options->memory)
		return;
	struct probes *probes = probes_of(tracer, view->context);
	bool on_malloc = allowance == PROBES_ON_MALLOC && !tracer->return_probes_are_unsafe;
	probes_enable(probes, GROUP_ALLOCATIONS, on_malloc);
	probes_enable(probes, GROUP_LARGE_REQUESTS, on_malloc);
	probes_enable(probes, GROUP_WRAPPERS,
		      allowance >= PROBES_ON_MAPPINGS && hooks_want_wrappers(tracer->hooks));
}

void tracer_release(struct method *method, struct process *process)
{
	struct tracer *tracer = (struct tracer *)method;
	kernel_release(tracer->kernel, process->id);
	processes_end(tracer->processes, process, now_ns(), ENDING_RUNNING);
}

void tracer_keep_probes(struct method *method)
{
	links_step(((struct tracer *)method)->links);
}

struct kernel_counts tracer_counts(struct method *method)
{
	return kernel_counts(((struct tracer *)method)->kernel);
}
