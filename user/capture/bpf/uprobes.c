#include "capture/bpf/uprobes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define UPROBE_MULTI_RETURN 1
#define UPROBE_PMU "/sys/bus/event_source/devices/uprobe"
#define UPROBE_PMU_RETURN 1
#define UPROBE_PMU_SEMAPHORE_SHIFT 32

/* The part of union bpf_attr that creates a uprobe_multi link. libbpf 1.1 has no call for it. */
struct multi_link_attributes {
	uint32_t program_fd, target_fd, attach_type, link_flags;
	uint64_t path, offsets, reference_counters, cookies;
	uint32_t count, flags, pid, padding;
};

static int create_multi_link(const struct uprobe_request *request, const char *path)
{
	struct multi_link_attributes attributes = {
		.program_fd = (uint32_t)request->program_fd,
		.attach_type = ATTACH_TYPE_UPROBE_MULTI,
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)request->probes.file_offsets,
		.reference_counters = (uintptr_t)request->probes.semaphore_offsets,
		.cookies = (uintptr_t)request->probes.cookies,
		.count = request->probes.count,
		.flags = request->on_return ? UPROBE_MULTI_RETURN : 0,
		.pid = (uint32_t)request->pid,
	};
	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));
}

bool uprobes_multi_works(void)
{
	const struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						{ .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options,
		    .expected_attach_type = (enum bpf_attach_type)ATTACH_TYPE_UPROBE_MULTI);
	SCOPED_FD int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", return_zero,
					      G_N_ELEMENTS(return_zero), &options);
	/* "/" is no regular file, so neither request can attach anything. */
	struct uprobe_request request = { .program_fd = program,
					  .pid = getpid(),
					  .probes.count = 1 };
	if (program < 0 || create_multi_link(&request, "/") >= 0 || errno != EBADF)
		return false;
	/* The change that made links follow the whole process also began to reject this. */
	request.pid = -1;
	return create_multi_link(&request, "/") < 0 && errno == EINVAL;
}

#ifdef __x86_64__

#define URETPROBE_SYSCALL 335

enum {
	CALL_PASSED_FILTER = 10,
	CALL_WAS_FILTERED
};

static void exit_as_passed(int signal_number)
{
	_exit(CALL_PASSED_FILTER);
}

/* Outside its trampoline the call raises SIGILL, which shows that it got past the filter. */
G_GNUC_NORETURN static void call_under_filter(void)
{
	struct sock_filter refuse_it[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, URETPROBE_SYSCALL, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { G_N_ELEMENTS(refuse_it), refuse_it };
	signal(SIGILL, exit_as_passed);
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
		syscall(URETPROBE_SYSCALL);
	_exit(CALL_WAS_FILTERED);
}

/* Returns the child's exit status, or -1. */
static int run_in_child(void (*test)(void))
{
	int status = 0;
	pid_t child = fork();
	if (child == 0) {
		sigset_t none; /* a launch blocks SIGILL, like every signal */
		sigemptyset(&none);
		sigprocmask(SIG_SETMASK, &none, NULL);
		test();
	}
	return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status)
		       ? WEXITSTATUS(status)
		       : -1;
}

G_GNUC_NORETURN static void call_unfiltered(void)
{
	signal(SIGILL, exit_as_passed);
	_exit(syscall(URETPROBE_SYSCALL) < 0 && errno == ENOSYS ? 0 : CALL_WAS_FILTERED);
}

static bool predates_return_syscall(void)
{
	if (prctl(PR_GET_SECCOMP) == 0)
		return run_in_child(call_unfiltered) == 0;
	/* A filter of our own could fake ENOSYS, so look for the call among the kernel's symbols.
	 */
	g_autofree char *symbols = NULL;
	return g_file_get_contents("/proc/kallsyms", &symbols, NULL, NULL) &&
	       strstr(symbols, "_sys_getpid") && !strstr(symbols, "_sys_uretprobe");
}

bool uprobes_return_is_safe(void)
{
	return run_in_child(call_under_filter) == CALL_PASSED_FILTER || predates_return_syscall();
}

#else

bool uprobes_return_is_safe(void)
{
	return true;
}

#endif

/* Returns -1 if the kernel has no uprobe events. */
static long uprobe_event_type(void)
{
	char text[32] = "";
	SCOPED_FD int fd = open(UPROBE_PMU "/type", O_RDONLY | O_CLOEXEC);
	return fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strtol(text, NULL, 10) : -1;
}

static int create_perf_links(const struct uprobe_request *request, const char *path, int *fds,
			     unsigned *count)
{
	long type = uprobe_event_type();
	if (type < 0)
		return errno == ENOENT ? EOPNOTSUPP : errno;
	for (unsigned i = 0; i < request->probes.count; i++) {
		/* Never `inherit`: closing such an event would have to reach every child. */
		struct perf_event_attr attributes = {
			.type = (uint32_t)type,
			.size = sizeof(attributes),
			.config = (request->on_return ? UPROBE_PMU_RETURN : 0) |
				  request->probes.semaphore_offsets[i]
					  << UPROBE_PMU_SEMAPHORE_SHIFT,
			.uprobe_path = (uintptr_t)path,
			.probe_offset = request->probes.file_offsets[i],
		};
		SCOPED_FD int event = (int)syscall(SYS_perf_event_open, &attributes, request->pid,
						   -1, -1, PERF_FLAG_FD_CLOEXEC);
		LIBBPF_OPTS(bpf_link_create_opts, options,
			    .perf_event.bpf_cookie = request->probes.cookies[i]);
		int link = event < 0 ? -1
				     : bpf_link_create(request->program_fd, event, BPF_PERF_EVENT,
						       &options);
		if (link < 0)
			return errno;
		fds[(*count)++] = link; /* it holds the event open */
	}
	return 0;
}

int uprobes_link(const struct uprobe_request *request, int *fds, unsigned *count)
{
	/* Without a PID, every process on the host would trap. */
	if (request->pid <= 0)
		return ESRCH;
	char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", request->file_fd);
	if (!request->multi)
		return create_perf_links(request, path, fds, count);
	int link = create_multi_link(request, path);
	if (link < 0)
		return errno;
	fds[(*count)++] = link;
	return 0;
}
