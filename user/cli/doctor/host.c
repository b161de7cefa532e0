#include "cli/doctor/host.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "capture/bpf/loader.h"
#include "capture/bpf/uprobes.h"
#include "target/identity.h"

#define BTF_FILE "/sys/kernel/btf/vmlinux"
#define LOCKDOWN_FILE "/sys/kernel/security/lockdown"
#define SETTINGS "/proc/sys/kernel/"
#define DEFAULT_RATE_HZ 1000
#define TRIAL_RING_BYTES (1U << 20)
/* From this level, which Debian and Ubuntu add, CAP_PERFMON may not be enough. */
#define STRICTEST_PARANOIA 3
#define YAMA_NO_ATTACH 3

static bool read_setting(const char *path, int *value)
{
	g_autofree char *text = NULL;
	if (!g_file_get_contents(path, &text, NULL, NULL))
		return false;
	*value = (int)g_ascii_strtoll(text, NULL, 10);
	return true;
}

static bool in_user_namespace(void)
{
	g_autofree char *map = NULL;
	return g_file_get_contents("/proc/self/uid_map", &map, NULL, NULL) &&
	       !strstr(map, " 4294967295\n");
}

bool doctor_holds(int capability)
{
	struct identity *self = in_user_namespace() ? NULL : identity_of_process(getpid());
	bool is_held = self && self->capabilities >> capability & 1;
	identity_destroy(self);
	return is_held;
}

/* Distributions backport, so the release number says little: only loading the programs tells. */
static void check_kernel(struct checklist *list, const GError *load_failure)
{
	struct utsname system = { 0 };
	uname(&system);
	const char *doubt = g_error_matches(load_failure, LOADER_ERROR, LOADER_LACKS_FEATURE)
				    ? ", which lacks something that the BPF programs need"
				    : ", which can be judged only once the BPF programs load";
	checklist_row(list, load_failure ? CHECK_NOTE : CHECK_OK, "Kernel", "Linux %s on %s%s",
		      system.release, system.machine, load_failure ? doubt : "");

	if (!proc_check(NULL)) {
		checklist_row(list, CHECK_FAIL, "/proc",
			      "is missing or belongs to another PID namespace");
		checklist_remedy("mount this one's with `mount -t proc proc /proc`, or use "
				 "`unshare --mount-proc`");
	}

	if (access(BTF_FILE, R_OK) == 0) {
		checklist_row(list, CHECK_OK, "BTF", BTF_FILE);
		return;
	}
	checklist_row(list, CHECK_FAIL, "BTF", BTF_FILE ": %s", g_strerror(errno));
	checklist_remedy("use a kernel built with CONFIG_DEBUG_INFO_BTF, with /sys mounted");
}

static void check_capabilities(struct checklist *list)
{
	if (in_user_namespace()) {
		checklist_row(list, CHECK_FAIL, "Capabilities",
			      "those of a user namespace, which do not count for BPF");
		checklist_remedy(
			"run scalene-bpf on the host, and attach to the process from there");
		return;
	}
	bool admin = doctor_holds(CAP_SYS_ADMIN);
	g_autofree char *missing =
		g_strconcat(admin || doctor_holds(CAP_BPF) ? "" : " CAP_BPF",
			    admin || doctor_holds(CAP_PERFMON) ? "" : " CAP_PERFMON", NULL);
	if (missing[0]) {
		checklist_row(list, CHECK_FAIL, "Capabilities", "missing:%s", missing);
		checklist_remedy("use sudo or --sudo; in Docker, add --cap-add SYS_ADMIN --cap-add "
				 "SYS_PTRACE");
	} else if (!doctor_holds(CAP_SYS_PTRACE)) {
		checklist_row(list, CHECK_NOTE, "Capabilities",
			      "no CAP_SYS_PTRACE, so other users' processes cannot be profiled");
		checklist_remedy("use sudo; in Docker, add --cap-add SYS_PTRACE");
	} else {
		checklist_row(list, CHECK_OK, "Capabilities", "%s and CAP_SYS_PTRACE",
			      admin ? "CAP_SYS_ADMIN" : "CAP_BPF, CAP_PERFMON");
	}
}

static void check_lockdown(struct checklist *list)
{
	g_autofree char *modes = NULL;
	if (!g_file_get_contents(LOCKDOWN_FILE, &modes, NULL, NULL)) {
		checklist_row(list, CHECK_OK, "Lockdown", "none reported");
	} else if (strstr(modes, "[confidentiality]")) {
		checklist_row(list, CHECK_FAIL, "Lockdown",
			      "confidentiality, which forbids BPF to read the kernel's memory");
		checklist_remedy("boot with lockdown=integrity");
	} else {
		checklist_row(list, CHECK_OK, "Lockdown", "%s",
			      strstr(modes, "[none]") ? "none" : "integrity, which allows tracing");
	}
}

static void check_perf(struct checklist *list)
{
	int paranoia = 0;
	int rate = 0;
	if (!read_setting(SETTINGS "perf_event_paranoid", &paranoia) ||
	    !read_setting(SETTINGS "perf_event_max_sample_rate", &rate)) {
		checklist_row(list, CHECK_FAIL, "Perf events",
			      "this kernel has no settings for them");
		checklist_remedy("use a kernel built with CONFIG_PERF_EVENTS");
		return;
	}
	bool too_slow = rate < DEFAULT_RATE_HZ;
	bool too_strict = paranoia >= STRICTEST_PARANOIA && !doctor_holds(CAP_SYS_ADMIN);
	checklist_row(list,
		      too_slow     ? CHECK_FAIL
		      : too_strict ? CHECK_NOTE
				   : CHECK_OK,
		      "Perf events", "perf_event_paranoid is %d, perf_event_max_sample_rate is %d",
		      paranoia, rate);
	if (too_slow)
		checklist_remedy(
			"sysctl kernel.perf_event_max_sample_rate=100000, or samples are lost");
	if (too_strict)
		checklist_remedy("use sudo, or sysctl kernel.perf_event_paranoid=2");
}

static void check_seccomp(struct checklist *list)
{
	if (prctl(PR_GET_SECCOMP) == 0) {
		checklist_row(list, CHECK_OK, "Seccomp", "no filter");
		return;
	}
	checklist_row(list, CHECK_NOTE, "Seccomp", "a filter is in force");
	checklist_remedy(
		"if the programs do not load, allow bpf and perf_event_open; in Docker, add "
		"--security-opt seccomp=unconfined");
}

static void check_yama(struct checklist *list)
{
	int scope = 0;
	if (!read_setting(SETTINGS "yama/ptrace_scope", &scope)) {
		checklist_row(list, CHECK_OK, "Yama", "not in use");
	} else if (scope >= YAMA_NO_ATTACH) {
		checklist_row(list, CHECK_FAIL, "Yama",
			      "ptrace_scope is %d, so no process may read another", scope);
		checklist_remedy(
			"set kernel.yama.ptrace_scope to 2 or less in /etc/sysctl.d, and reboot");
	} else if (scope && !doctor_holds(CAP_SYS_PTRACE)) {
		checklist_row(list, scope == 1 ? CHECK_NOTE : CHECK_FAIL, "Yama",
			      "ptrace_scope is %d, so %s", scope,
			      scope == 1 ? "only a launch works" : "no process can be read");
		checklist_remedy("use sudo, or sysctl kernel.yama.ptrace_scope=0");
	} else {
		checklist_row(list, CHECK_OK, "Yama", "ptrace_scope is %d", scope);
	}
}

/* Never called: it is only somewhere harmless to put a probe. */
static int probe_site(void)
{
	return getpid() + 1;
}

/* Returns 0 or an errno. */
static int try_uprobe(const struct kernel *kernel, bool multi)
{
	g_autoptr(GArray) mappings = proc_code_mappings(getpid());
	const struct mapping *mapping = spans_find(mappings, (uintptr_t)probe_site);
	SCOPED_FD int file_fd = proc_open(getpid(), "exe", O_RDONLY);
	if (!mapping || file_fd < 0)
		return ENOENT;
	struct uprobe_request request = {
		.multi = multi,
		.program_fd = kernel_probe_program_fd(kernel, HANDLER_COPY),
		.file_fd = file_fd,
		.pid = getpid(),
		.probes = { .count = 1,
			    .file_offsets = { (uintptr_t)probe_site - mapping->span.start +
					      mapping->file_offset } },
	};
	int links[MAX_PROBES];
	unsigned count = 0;
	int refusal = uprobes_link(&request, links, &count);
	while (count)
		close_fd(&links[--count]);
	return refusal;
}

static void check_uprobes(struct checklist *list, const struct kernel *kernel, bool multi)
{
	int refusal = try_uprobe(kernel, multi);
	if (refusal) {
		checklist_row(list, CHECK_FAIL, "Uprobes",
			      "refused (%s), so memory is seen only as mappings and page faults",
			      g_strerror(refusal));
		checklist_remedy("%s", refusal == EACCES || refusal == EPERM
					       ? "use sudo, or add CAP_SYS_ADMIN"
					       : "use a kernel built with CONFIG_UPROBE_EVENTS");
	} else if (multi) {
		checklist_row(list, CHECK_OK, "Uprobes", "attach, as uprobe_multi links");
	} else {
		checklist_row(
			list, CHECK_NOTE, "Uprobes",
			"attach, as perf links, which are slow to detach and serve few processes");
		checklist_remedy("Linux 6.10 or later has better ones");
	}
}

static void report_load_failure(struct checklist *list, const GError *error)
{
	static const struct {
		enum loader_error code;
		const char *cause, *remedy;
	} failures[] = {
		{ LOADER_NO_RIGHTS, "we may not load them",
		  "run as root, and mend what is marked above" },
		{ LOADER_NO_BTF, "cannot load without BTF", "see BTF above" },
		{ LOADER_LACKS_FEATURE, "need something that this kernel lacks",
		  "boot Linux 6.1 or later, or a kernel with its BPF features backported" },
		{ LOADER_REJECTED, "the verifier rejected them, which is a fault in scalene-bpf",
		  "change nothing on this host; please report it" },
		{ LOADER_NO_DESCRIPTORS, "ran out of file descriptors",
		  "raise the limit on open files" },
		{ LOADER_NO_MEMORY, "ran out of memory or processes", "raise our limits on those" },
	};
	const char *cause = "do not load";
	const char *remedy = "SCALENE_BPF_DEBUG=1 shows more";
	for (size_t i = 0; i < G_N_ELEMENTS(failures); i++) {
		if (g_error_matches(error, LOADER_ERROR, (int)failures[i].code)) {
			cause = failures[i].cause;
			remedy = failures[i].remedy;
		}
	}
	checklist_row(list, CHECK_FAIL, "BPF programs", "%s", cause);
	checklist_remedy("%s", remedy);
	checklist_detail(error);
	checklist_row(list, CHECK_NOTE, "Uprobes", "cannot be tried without the programs");
}

static void check_return_probes(struct checklist *list)
{
	if (uprobes_return_is_safe()) {
		checklist_row(list, CHECK_OK, "Return probes", "safe for programs under seccomp");
		return;
	}
	checklist_row(list, CHECK_FAIL, "Return probes",
		      "could kill a program under seccomp, so malloc is not probed");
	checklist_remedy("update the kernel: later stable releases have a fix");
}

bool doctor_examine_host(struct checklist *list)
{
	struct kernel_options options = { .period_ns = NS_PER_SEC / DEFAULT_RATE_HZ,
					  .memory = true,
					  .waits = true,
					  .probes = true,
					  .multi_probes = uprobes_multi_works(),
					  .ring_bytes = TRIAL_RING_BYTES };
	g_autoptr(GError) error = NULL;
	struct kernel *kernel =
		kernel_check(BTF_FILE, &error) ? kernel_create(&options, &error) : NULL;
	bool bpf_works = kernel && kernel_arm(kernel, &error);

	check_kernel(list, error);
	check_capabilities(list);
	check_lockdown(list);
	check_perf(list);
	check_seccomp(list);
	check_yama(list);
	if (bpf_works) {
		checklist_row(list, CHECK_OK, "BPF programs", "load and attach");
		check_uprobes(list, kernel, options.multi_probes);
	} else {
		report_load_failure(list, error);
	}
	kernel_destroy(kernel);
	check_return_probes(list);
	return bpf_works;
}
