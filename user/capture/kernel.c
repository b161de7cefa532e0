#include "capture/kernel.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "capture/uprobes.h"
#include "scalene.skel.h"
#include "target/identity.h"

#define RECORDS_PER_BATCH 4096
#define MAX_ADOPTION_ROUNDS 16
/* Enough for a full ring. A target that outruns us must not keep us draining for ever. */
#define MAX_BATCHES_TO_CATCH_UP 256

struct kernel {
	struct scalene *skeleton;
	struct ring_buffer *ring;
	GArray *perf_fds;
	GPtrArray *links; /* of the tracepoints that measure */
	struct kernel_options options;
	unsigned batch_left;
};

bool kernel_check(const char *btf_path, GError **error)
{
	struct identity *self = identity_of_process(getpid());
	uint64_t held = self ? self->capabilities : 0;
	identity_destroy(self);
	if (!(held >> CAP_SYS_ADMIN & 1) && !((held >> CAP_BPF & 1) && (held >> CAP_PERFMON & 1)))
		return fail(error, "no permission to load BPF programs; run scalene-bpf with sudo "
				   "or --sudo, or "
				   "give it CAP_BPF, CAP_PERFMON and CAP_SYS_PTRACE");
	if (access(btf_path, R_OK) != 0)
		return fail(error,
			    "this kernel offers no BTF (%s: %s); use Linux 6.1 or later built with "
			    "CONFIG_DEBUG_INFO_BTF, with /sys mounted",
			    btf_path, g_strerror(errno));
	return true;
}

static int print_libbpf_message(enum libbpf_print_level level, const char *format, va_list values)
{
	return level != LIBBPF_DEBUG && getenv("SCALENE_BPF_DEBUG")
		       ? vfprintf(stderr, format, values)
		       : 0;
}

static bool fail_in_kernel(GError **error, const char *action)
{
	const char *remedy = errno == EPERM || errno == EACCES
				     ? "it needs root outside any user namespace, and no kernel "
				       "lockdown or seccomp filter that forbids BPF and perf events"
				     : "it needs Linux 6.1 or later with BPF and perf events";
	return fail(error, "cannot %s: %s; %s (SCALENE_BPF_DEBUG=1 shows details)", action,
		    g_strerror(errno), remedy);
}

/*
 * Only x86 has had them all along. Before Linux 6.2 the resident count lags by up to 64 faults, so
 * there a huge page could not be matched with its address.
 */
static bool has_fault_tracepoints(void)
{
	struct utsname system;
	return uname(&system) == 0 && strcmp(system.machine, "x86_64") == 0 &&
	       strverscmp(system.release, "6.2") >= 0;
}

static bool load(struct kernel *kernel, GError **error)
{
	const struct kernel_options *options = &kernel->options;
	libbpf_set_print(print_libbpf_message);
	struct scalene *skeleton = kernel->skeleton = scalene__open();
	if (!skeleton)
		return fail_in_kernel(error, "open the BPF programs");

	skeleton->bss->page_shift = (uint32_t)__builtin_ctzl((unsigned long)sysconf(_SC_PAGESIZE));
	skeleton->bss->ring_bytes = options->ring_bytes;
	skeleton->bss->paused = true;
	skeleton->bss->native_frames = options->native_frames;
	skeleton->bss->no_children = options->no_children;
	bpf_map__set_max_entries(skeleton->maps.ring, options->ring_bytes);
	bool traces_faults = options->memory && has_fault_tracepoints();
	const struct {
		struct bpf_program *program;
		bool wanted;
	} measuring[] = {
		{ skeleton->progs.on_switch, options->waits },
		{ skeleton->progs.on_syscall_exit, options->memory },
		{ skeleton->progs.on_user_fault, traces_faults },
		{ skeleton->progs.on_kernel_fault, traces_faults },
		{ skeleton->progs.on_resident_change, traces_faults },
		{ skeleton->progs.on_fault, options->memory && !traces_faults },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(measuring); i++) {
		bpf_program__set_autoload(measuring[i].program, measuring[i].wanted);
		bpf_program__set_autoattach(measuring[i].program, false);
	}
	struct bpf_program *probes[] = { skeleton->progs.on_allocator_entry,
					 skeleton->progs.on_allocator_return,
					 skeleton->progs.on_copy,
					 skeleton->progs.on_interpreter_probe };
	for (size_t i = 0; i < G_N_ELEMENTS(probes); i++) {
		bpf_program__set_autoload(
			probes[i],
			options->probes && (options->memory ||
					    probes[i] == skeleton->progs.on_interpreter_probe));
		if (options->multi_probes)
			bpf_program__set_expected_attach_type(
				probes[i], (enum bpf_attach_type)ATTACH_TYPE_UPROBE_MULTI);
	}
	if (scalene__load(skeleton) == 0)
		return true;
	if (errno == EACCES) /* from the verifier, this is not about rights */
		errno = EINVAL;
	return fail_in_kernel(error, "load the BPF programs");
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
static bool attach_software_event(struct kernel *kernel, const struct bpf_program *program,
				  uint64_t event, uint64_t period, GError **error)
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
			g_array_append_val(kernel->perf_fds, fd);
		if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(program)) != 0 ||
		    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) != 0)
			return fail_in_kernel(error, "open a perf event");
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
		return fail_in_kernel(error, "map the ring buffer");
	return scalene__attach(skeleton) == 0 ||
	       fail_in_kernel(error, "attach to the kernel's tracepoints");
}

static void disarm(struct kernel *kernel)
{
	g_array_set_size(kernel->perf_fds, 0);
	g_ptr_array_set_size(kernel->links, 0);
}

static bool arm_program(struct kernel *kernel, const struct bpf_program *program, GError **error)
{
	const struct scalene *skeleton = kernel->skeleton;
	if (!bpf_program__autoload(program))
		return true;
	if (program == skeleton->progs.on_tick)
		return attach_software_event(kernel, program, PERF_COUNT_SW_CPU_CLOCK,
					     kernel->options.period_ns, error);
	if (program == skeleton->progs.on_fault)
		return attach_software_event(kernel, program, PERF_COUNT_SW_PAGE_FAULTS_MIN, 1,
					     error);
	if (bpf_program__autoattach(program))
		return true;
	struct bpf_link *link = bpf_program__attach(program);
	if (link)
		g_ptr_array_add(kernel->links, link);
	return link || fail_in_kernel(error, "attach to the kernel's tracepoints");
}

bool kernel_arm(struct kernel *kernel, GError **error)
{
	if (kernel->perf_fds->len)
		return true;
	for (struct bpf_program *program = NULL;
	     (program = bpf_object__next_program(kernel->skeleton->obj, program));) {
		if (!arm_program(kernel, program, error)) {
			disarm(kernel);
			return false;
		}
	}
	return true;
}

static void destroy_link(void *link)
{
	bpf_link__destroy(link);
}

struct kernel *kernel_create(const struct kernel_options *options, GError **error)
{
	struct kernel *kernel = g_new0(struct kernel, 1);
	kernel->options = *options;
	kernel->perf_fds = g_array_new(FALSE, FALSE, sizeof(int));
	g_array_set_clear_func(kernel->perf_fds, (GDestroyNotify)close_fd);
	kernel->links = g_ptr_array_new_with_free_func(destroy_link);
	if (load(kernel, error) && attach(kernel, error))
		return kernel;
	kernel_destroy(kernel);
	return NULL;
}

void kernel_destroy(struct kernel *kernel)
{
	if (!kernel)
		return;
	g_array_unref(kernel->perf_fds);
	g_ptr_array_unref(kernel->links);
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
	shared->sweep_image = 0;
	/* A thread not yet reached may start another behind the iterator. */
	shared->sweep_adopted = 1;
	for (int round = 0; shared->sweep_adopted && round < MAX_ADOPTION_ROUNDS; round++) {
		shared->sweep_adopted = 0;
		sweep(kernel, SWEEP_ADOPT);
	}
	return shared->sweep_image;
}

void kernel_configure(struct kernel *kernel, uint32_t image, const struct image_config *config)
{
	if (bpf_map_update_elem(bpf_map__fd(kernel->skeleton->maps.image_configs), &image, config,
				BPF_ANY) != 0)
		__sync_fetch_and_add(&kernel->skeleton->bss->losses[LOST_TASKS], 1);
}

void kernel_forget(struct kernel *kernel, uint32_t image)
{
	bpf_map_delete_elem(bpf_map__fd(kernel->skeleton->maps.image_configs), &image);
	bpf_map_delete_elem(bpf_map__fd(kernel->skeleton->maps.image_states), &image);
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

void kernel_peek(struct kernel *kernel)
{
	sweep_and_drain(kernel, SWEEP_PEEK);
}

void kernel_finish(struct kernel *kernel)
{
	set_paused(kernel, true);
	sweep_and_drain(kernel, SWEEP_FINISH);
}

int kernel_probe_program_fd(const struct kernel *kernel, enum probe_program program)
{
	const struct bpf_program *programs[] = {
		[PROGRAM_ALLOCATOR_ENTRY] = kernel->skeleton->progs.on_allocator_entry,
		[PROGRAM_ALLOCATOR_RETURN] = kernel->skeleton->progs.on_allocator_return,
		[PROGRAM_COPY] = kernel->skeleton->progs.on_copy,
		[PROGRAM_INTERPRETER] = kernel->skeleton->progs.on_interpreter_probe,
	};
	return bpf_program__fd(programs[program]);
}

uint64_t kernel_losses(const struct kernel *kernel, enum kernel_loss cause)
{
	return kernel->skeleton->bss->losses[cause];
}

uint64_t kernel_skipped_events(const struct kernel *kernel)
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

uint64_t kernel_reused_wait_stacks(const struct kernel *kernel)
{
	return kernel->skeleton->bss->reused_wait_stacks;
}

uint64_t kernel_reused_mapping_stacks(const struct kernel *kernel)
{
	return kernel->skeleton->bss->reused_mapping_stacks;
}
