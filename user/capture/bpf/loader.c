#include "capture/bpf/loader.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/bpf/uprobes.h"
#include "scalene.skel.h"
#include "target/identity.h"

#define RECORDS_PER_BATCH 4096
#define MAX_ADOPTION_ROUNDS 16
/* Enough for a full ring. A target that outruns us must not keep us draining for ever. */
#define MAX_BATCHES_TO_CATCH_UP 256

struct kernel {
	struct scalene *skeleton;
	struct ring_buffer *ring;
	struct attached {
		GArray *perf_fds;
		GPtrArray *links;
		bool is_off;
	} hooks[HOOKS];
	struct kernel_options options;
	bool armed;
	unsigned batch_left;
	uint64_t cpu_changes, period_ns; /* when the perf events were opened */
};

static bool has_capability(int capability)
{
	struct identity *self = identity_of_process(getpid());
	bool is_held = self && self->capabilities >> capability & 1;
	identity_destroy(self);
	return is_held;
}

bool kernel_check(const char *btf_path, GError **error)
{
	if (!has_capability(CAP_SYS_ADMIN) &&
	    !(has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
		return load_error(error, LOADER_NO_RIGHTS,
				  "no permission to load BPF programs; run scalene-bpf with sudo "
				  "or --sudo, or "
				  "give it CAP_BPF, CAP_PERFMON and CAP_SYS_PTRACE");
	if (access(btf_path, R_OK) != 0)
		return load_error(
			error, LOADER_NO_BTF,
			"this kernel offers no BTF (%s: %s); use Linux 6.1 or later built with "
			"CONFIG_DEBUG_INFO_BTF, with /sys mounted",
			btf_path, g_strerror(errno));
	return true;
}

/* What libbpf says while the programs load. It takes no context for its messages. */
static GString *load_log;

static int print_libbpf_message(enum libbpf_print_level level, const char *format, va_list values)
{
	if (level == LIBBPF_DEBUG)
		return 0;
	g_autofree char *message = g_strdup_vprintf(format, values);
	if (load_log)
		g_string_append(load_log, message);
	return getenv("SCALENE_BPF_DEBUG") ? fputs(message, stderr) : 0;
}

struct fault_support {
	bool has_tracepoints;
	/* While the kernel has struct mm_rss_stat, the resident count lags by up to 64 faults, so a
	 * huge page could not be matched with its address. */
	bool counts_at_once;
};

static struct fault_support find_fault_support(void)
{
	struct btf *types = btf__load_vmlinux_btf();
	if (!types)
		return (struct fault_support){ 0 };
	struct fault_support support = {
		btf__find_by_name_kind(types, "btf_trace_page_fault_user", BTF_KIND_TYPEDEF) > 0,
		btf__find_by_name_kind(types, "mm_rss_stat", BTF_KIND_STRUCT) < 0,
	};
	btf__free(types);
	return support;
}

static bool overcommit_is_strict(void)
{
	g_autofree char *mode = NULL;
	return g_file_get_contents("/proc/sys/vm/overcommit_memory", &mode, NULL, NULL) &&
	       mode[0] == '2';
}

/* All tracepoints are for measuring, but those that follow processes even while it is off. */
static bool measures_at_tracepoint(const struct kernel *kernel, const struct bpf_program *program)
{
	const struct scalene *skeleton = kernel->skeleton;
	enum bpf_prog_type type = bpf_program__type(program);
	return type != BPF_PROG_TYPE_PERF_EVENT && type != BPF_PROG_TYPE_KPROBE &&
	       program != skeleton->progs.on_fork && program != skeleton->progs.on_exec &&
	       program != skeleton->progs.on_task_exit && program != skeleton->progs.sweep_tasks;
}

static bool load(struct kernel *kernel, GError **error)
{
	const struct kernel_options *options = &kernel->options;
	libbpf_set_print(print_libbpf_message);
	/*
	 * libbpf seeks each type that the kernel lacks in its modules, which takes CAP_SYS_ADMIN.
	 * Naming the file stops that, at the cost of parsing it once more.
	 */
	LIBBPF_OPTS(bpf_object_open_opts, open_options,
		    .btf_custom_path = has_capability(CAP_SYS_ADMIN) ? NULL : BTF_PATH);
	struct scalene *skeleton = kernel->skeleton = scalene__open_opts(&open_options);
	if (!skeleton)
		return load_error_from_errno(error, "open the BPF programs");

	skeleton->bss->page_shift = (uint32_t)__builtin_ctzl((unsigned long)sysconf(_SC_PAGESIZE));
	skeleton->bss->ring_bytes = options->ring_bytes;
	skeleton->bss->paused = true;
	skeleton->bss->native_frames = options->native_frames;
	skeleton->bss->no_children = options->no_children;
	skeleton->bss->strict_overcommit = overcommit_is_strict();
	bpf_map__set_max_entries(skeleton->maps.ring, options->ring_bytes);
	struct fault_support faults =
		options->memory ? find_fault_support() : (struct fault_support){ 0 };
	bool traces_faults = faults.has_tracepoints && faults.counts_at_once;
	const struct {
		struct bpf_program *program;
		bool wanted;
	} measuring[] = {
		{ skeleton->progs.on_switch, options->waits },
		{ skeleton->progs.on_syscall_exit, options->memory },
		{ skeleton->progs.on_user_fault, faults.has_tracepoints },
		{ skeleton->progs.on_kernel_fault, faults.has_tracepoints },
		{ skeleton->progs.on_new_page, faults.has_tracepoints },
		{ skeleton->progs.on_resident_change, traces_faults },
		{ skeleton->progs.on_fault, options->memory && !traces_faults },
		{ skeleton->progs.on_probe, options->probes },
		{ skeleton->progs.on_wrapper, options->probes && options->memory },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(measuring); i++)
		bpf_program__set_autoload(measuring[i].program, measuring[i].wanted);
	for (struct bpf_program *program = NULL;
	     (program = bpf_object__next_program(skeleton->obj, program));)
		bpf_program__set_autoattach(program, !measures_at_tracepoint(kernel, program));
	if (options->multi_probes) {
		enum bpf_attach_type multi = (enum bpf_attach_type)ATTACH_TYPE_UPROBE_MULTI;
		bpf_program__set_expected_attach_type(skeleton->progs.on_probe, multi);
		bpf_program__set_expected_attach_type(skeleton->progs.on_wrapper, multi);
	}
	g_autoptr(GString) log = load_log = g_string_new(NULL);
	bool loaded = scalene__load(skeleton) == 0;
	load_log = NULL;
	return loaded || load_error_from_verifier(error, log->str);
}

/*
 * Clocks in step would bias each other: a tick that stalls one thread leaves the thread that
 * waits for it idle just when its own tick comes. So each CPU's period differs, by up to 1%.
 */
static uint64_t period_on(int cpu, uint64_t period)
{
	return period + period * (uint64_t)(cpu * 618 % 1000) / 100000;
}

/* On every CPU, not on each thread: a thread's own clock would miss one that lives briefly. */
static bool attach_software_event(GArray *fds, const struct bpf_program *program, uint64_t event,
				  uint64_t period, GError **error)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = event,
		.disabled = 1,
	};
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		attributes.sample_period = period_on(cpu, period);
		int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1,
				      PERF_FLAG_FD_CLOEXEC);
		if (fd < 0 && errno == ENODEV)
			continue; /* an offline CPU */
		if (fd >= 0)
			g_array_append_val(fds, fd);
		if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(program)) != 0 ||
		    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) != 0)
			return load_error_from_perf(error);
	}
	return true;
}

static int deliver(void *context, void *record, size_t size)
{
	struct kernel *kernel = context;
	kernel->options.on_record(kernel->options.context, record, size);
	/* A busy target could otherwise keep us here, and the governor would never run. */
	return --kernel->batch_left ? 0 : -EAGAIN;
}

static bool attach(struct kernel *kernel, GError **error)
{
	struct scalene *skeleton = kernel->skeleton;
	kernel->ring = ring_buffer__new(bpf_map__fd(skeleton->maps.ring), deliver, kernel, NULL);
	if (!kernel->ring)
		return load_error_from_errno(error, "map the ring buffer");
	return scalene__attach(skeleton) == 0 ||
	       load_error_from_errno(error, "attach to the kernel's tracepoints");
}

static void detach_hook(struct kernel *kernel, enum hook hook)
{
	g_array_set_size(kernel->hooks[hook].perf_fds, 0);
	g_ptr_array_set_size(kernel->hooks[hook].links, 0);
}

static void disarm(struct kernel *kernel)
{
	for (int hook = 0; hook < HOOKS; hook++)
		detach_hook(kernel, hook);
	kernel->armed = false;
}

bool kernel_sees_sharing(const struct kernel *kernel)
{
	return bpf_program__autoload(kernel->skeleton->progs.on_new_page);
}

static bool open_fault_events(struct kernel *kernel, GError **error)
{
	const struct bpf_program *program = kernel->skeleton->progs.on_fault;
	struct attached *faults = &kernel->hooks[HOOK_FAULTS];
	g_array_set_size(faults->perf_fds, 0);
	return faults->is_off || !bpf_program__autoload(program) ||
	       attach_software_event(faults->perf_fds, program, PERF_COUNT_SW_PAGE_FAULTS_MIN, 1,
				     error);
}

bool kernel_follow_cpus(struct kernel *kernel, GError **error)
{
	const struct scalene *skeleton = kernel->skeleton;
	GArray *clocks = kernel->hooks[HOOK_CLOCK].perf_fds;
	kernel->cpu_changes = skeleton->bss->cpu_changes;
	kernel->period_ns = kernel->options.period_ns;
	g_array_set_size(clocks, 0);
	return attach_software_event(clocks, skeleton->progs.on_tick, PERF_COUNT_SW_CPU_CLOCK,
				     kernel->options.period_ns, error) &&
	       open_fault_events(kernel, error);
}

static enum hook hook_of(const struct scalene *skeleton, const struct bpf_program *tracepoint)
{
	return tracepoint == skeleton->progs.on_cpu_change     ? HOOK_CLOCK
	       : tracepoint == skeleton->progs.on_switch       ? HOOK_SWITCHES
	       : tracepoint == skeleton->progs.on_syscall_exit ? HOOK_CALLS
							       : HOOK_FAULTS;
}

static bool attach_tracepoints(struct kernel *kernel, enum hook hook, GError **error)
{
	for (struct bpf_program *program = NULL;
	     (program = bpf_object__next_program(kernel->skeleton->obj, program));) {
		if (!bpf_program__autoload(program) || !measures_at_tracepoint(kernel, program) ||
		    hook_of(kernel->skeleton, program) != hook)
			continue;
		struct bpf_link *link = bpf_program__attach(program);
		if (link)
			g_ptr_array_add(kernel->hooks[hook].links, link);
		else if (program != kernel->skeleton->progs.on_cpu_change) /* none without SMP */
			return load_error_from_errno(error, "attach to the kernel's tracepoints");
	}
	return true;
}

bool kernel_arm(struct kernel *kernel, GError **error)
{
	if (kernel->armed)
		return true;
	bool attached = true;
	for (int hook = 0; hook < HOOKS && attached; hook++)
		attached = kernel->hooks[hook].is_off || attach_tracepoints(kernel, hook, error);
	kernel->armed = attached && kernel_follow_cpus(kernel, error);
	if (!kernel->armed)
		disarm(kernel);
	return kernel->armed;
}

/* PERF_EVENT_IOC_PERIOD would not do: a clock's samples would still state its first period. */
void kernel_set_period(struct kernel *kernel, uint64_t period_ns)
{
	kernel->options.period_ns = period_ns;
}

bool kernel_clocks_are_stale(const struct kernel *kernel)
{
	return kernel->armed && (kernel->cpu_changes != kernel->skeleton->bss->cpu_changes ||
				 kernel->period_ns != kernel->options.period_ns);
}

static void destroy_link(void *link)
{
	bpf_link__destroy(link);
}

struct kernel *kernel_create(const struct kernel_options *options, GError **error)
{
	struct kernel *kernel = g_new0(struct kernel, 1);
	kernel->options = *options;
	for (struct attached *hook = kernel->hooks; hook < kernel->hooks + HOOKS; hook++) {
		hook->perf_fds = g_array_new(FALSE, FALSE, sizeof(int));
		g_array_set_clear_func(hook->perf_fds, (GDestroyNotify)close_fd);
		hook->links = g_ptr_array_new_with_free_func(destroy_link);
	}
	if (load(kernel, error) && attach(kernel, error))
		return kernel;
	kernel_destroy(kernel);
	return NULL;
}

void kernel_destroy(struct kernel *kernel)
{
	if (!kernel)
		return;
	for (int hook = 0; hook < HOOKS; hook++) {
		g_array_unref(kernel->hooks[hook].perf_fds);
		g_ptr_array_unref(kernel->hooks[hook].links);
	}
	ring_buffer__free(kernel->ring);
	scalene__destroy(kernel->skeleton);
	g_free(kernel);
}

int kernel_ring_fd(const struct kernel *kernel)
{
	return ring_buffer__epoll_fd(kernel->ring);
}

bool kernel_drain(struct kernel *kernel)
{
	kernel->batch_left = RECORDS_PER_BATCH;
	return ring_buffer__consume(kernel->ring) == -EAGAIN;
}

void kernel_wake_at(struct kernel *kernel, uint64_t bytes)
{
	kernel->skeleton->bss->wake_at_bytes = bytes;
}

static void sweep(struct kernel *kernel, enum sweep kind)
{
	kernel->skeleton->bss->sweep_kind = kind;
	SCOPED_FD int iterator = bpf_iter_create(bpf_link__fd(kernel->skeleton->links.sweep_tasks));
	char nothing = 0;
	while (iterator >= 0 && read(iterator, &nothing, 1) < 0 && errno == EAGAIN)
		;
}

uint32_t kernel_adopt(struct kernel *kernel, pid_t pid)
{
	struct scalene__bss *shared = kernel->skeleton->bss;
	shared->sweep_pid = (uint32_t)pid;
	shared->sweep_process = 0;
	/* A thread not yet reached may start another behind the iterator. */
	shared->sweep_adopted = 1;
	for (int round = 0; shared->sweep_adopted && round < MAX_ADOPTION_ROUNDS; round++) {
		shared->sweep_adopted = 0;
		sweep(kernel, SWEEP_ADOPT);
	}
	return shared->sweep_process;
}

bool kernel_report_programs(struct kernel *kernel, int cgroup_fd)
{
	struct scalene__bss *shared = kernel->skeleton->bss;
	if (!shared->own_namespace)
		kernel_adopt(kernel, 0);
	shared->only_in_cgroup = cgroup_fd >= 0;
	shared->reports_programs = true;
	return cgroup_fd < 0 ||
	       bpf_map_update_elem(bpf_map__fd(kernel->skeleton->maps.watched_cgroup),
				   &(uint32_t){ 0 }, &cgroup_fd, BPF_ANY) == 0;
}

void kernel_configure(struct kernel *kernel, uint32_t process, const struct process_config *config)
{
	if (bpf_map_update_elem(bpf_map__fd(kernel->skeleton->maps.process_configs), &process,
				config, BPF_ANY) != 0)
		__sync_fetch_and_add(&kernel->skeleton->bss->losses[LOST_TASKS], 1);
}

void kernel_forget(struct kernel *kernel, uint32_t process)
{
	bpf_map_delete_elem(bpf_map__fd(kernel->skeleton->maps.process_configs), &process);
	bpf_map_delete_elem(bpf_map__fd(kernel->skeleton->maps.process_states), &process);
}

static void catch_up(struct kernel *kernel)
{
	for (int batch = 0; batch < MAX_BATCHES_TO_CATCH_UP && kernel_drain(kernel); batch++)
		;
}

/* The ring is emptied first, to have room for what the sweep sends. */
static void sweep_and_drain(struct kernel *kernel, enum sweep kind)
{
	catch_up(kernel);
	sweep(kernel, kind);
	catch_up(kernel);
}

void kernel_release(struct kernel *kernel, uint32_t process)
{
	catch_up(kernel);
	kernel->skeleton->bss->sweep_process = process;
	sweep(kernel, SWEEP_RELEASE);
	catch_up(kernel);
}

static void set_paused(struct kernel *kernel, bool paused)
{
	__atomic_store_n(&kernel->skeleton->bss->paused, paused, __ATOMIC_SEQ_CST);
}

void kernel_resume(struct kernel *kernel)
{
	struct scalene__bss *shared = kernel->skeleton->bss;
	shared->running_threads = shared->idle_sharers = 0;
	sweep(kernel, SWEEP_CATCH_UP);
	set_paused(kernel, false);
	kernel_adopt(kernel, 0);
}

void kernel_pause(struct kernel *kernel)
{
	set_paused(kernel, true);
	sweep_and_drain(kernel, SWEEP_PAUSE);
	disarm(kernel);
}

bool kernel_set_hook(struct kernel *kernel, enum hook hook, bool on)
{
	struct scalene__bss *shared = kernel->skeleton->bss;
	kernel->hooks[hook].is_off = !on;
	bool is_on = on && attach_tracepoints(kernel, hook, NULL) &&
		     (hook != HOOK_FAULTS || open_fault_events(kernel, NULL));
	kernel->hooks[hook].is_off = !is_on;
	if (hook == HOOK_SWITCHES && !on) {
		__atomic_store_n(&shared->switches_are_off, true, __ATOMIC_SEQ_CST);
		sweep_and_drain(kernel, SWEEP_PAUSE);
	}
	/* What became resident meanwhile must not go to the next line that faults. */
	if (hook == HOOK_FAULTS && is_on)
		sweep(kernel, SWEEP_REBASE);
	if (hook == HOOK_FAULTS)
		shared->faults_are_off = !is_on;
	if (!is_on)
		detach_hook(kernel, hook);
	return is_on == on;
}

void kernel_resume_waits(struct kernel *kernel)
{
	struct scalene__bss *shared = kernel->skeleton->bss;
	shared->running_threads = shared->idle_sharers = 0;
	__atomic_store_n(&shared->switches_are_off, false, __ATOMIC_SEQ_CST);
	kernel_adopt(kernel, 0);
}

GArray *kernel_meters(const struct kernel *kernel)
{
	GArray *meters = g_array_new(FALSE, TRUE, sizeof(struct meters));
	g_array_set_size(meters, (guint)MAX(libbpf_num_possible_cpus(), 0));
	bpf_map_lookup_elem(bpf_map__fd(kernel->skeleton->maps.meters), &(uint32_t){ 0 },
			    meters->data);
	return meters;
}

void kernel_peek(struct kernel *kernel)
{
	sweep_and_drain(kernel, SWEEP_PEEK);
}

void kernel_finish(struct kernel *kernel)
{
	set_paused(kernel, true);
	sweep_and_drain(kernel, SWEEP_FINISH);
}

int kernel_probe_program_fd(const struct kernel *kernel, enum probe_handler handler)
{
	return bpf_program__fd(handler == HANDLER_WRAPPER ? kernel->skeleton->progs.on_wrapper
							  : kernel->skeleton->progs.on_probe);
}

uint64_t kernel_losses(const struct kernel *kernel, enum kernel_loss cause)
{
	return kernel->skeleton->bss->losses[cause];
}

static uint64_t skipped_events(const struct kernel *kernel)
{
	uint64_t skipped = 0;
	for (struct bpf_program *program = NULL;
	     (program = bpf_object__next_program(kernel->skeleton->obj, program));) {
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);
		if (bpf_program__autoload(program) &&
		    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
			skipped += info.recursion_misses;
	}
	return skipped;
}

struct kernel_counts kernel_counts(const struct kernel *kernel)
{
	const struct scalene__bss *shared = kernel->skeleton->bss;
	struct kernel_counts counts = { .skipped = skipped_events(kernel),
					.lost_touches = shared->lost_touches,
					.reused_wait_stacks = shared->reused_wait_stacks };
	memcpy(counts.losses, shared->losses, sizeof(counts.losses));
	return counts;
}

int64_t *kernel_probes_dropped_ns(struct kernel *kernel)
{
	return (int64_t *)&kernel->skeleton->bss->probes_dropped_ns;
}
