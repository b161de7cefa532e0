/* The doctor's checks of the kernel and of our own rights. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "capture/kernel.h"
#include "capture/uprobes.h"
#include "cli/doctor.h"
#include "target/identity.h"

#define OLDEST_KERNEL "6.1"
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

static bool holds(const struct doctor *doctor, int capability)
{
	return doctor->capabilities >> capability & 1;
}

static void check_kernel(struct doctor *doctor)
{
	struct utsname system = { 0 };
	uname(&system);
	bool recent = strverscmp(system.release, OLDEST_KERNEL) >= 0;
	doctor_row(doctor, recent ? VERDICT_OK : VERDICT_FAIL, "Kernel", "Linux %s on %s",
		   system.release, system.machine);
	if (!recent)
		doctor_remedy("boot Linux " OLDEST_KERNEL " or later");

	g_autoptr(GError) error = NULL;
	if (!proc_check(&error))
		doctor_error(doctor, "/proc", error);

	if (access(BTF_FILE, R_OK) == 0) {
		doctor_row(doctor, VERDICT_OK, "BTF", BTF_FILE);
		return;
	}
	doctor_row(doctor, VERDICT_FAIL, "BTF", BTF_FILE ": %s", g_strerror(errno));
	doctor_remedy("use a kernel built with CONFIG_DEBUG_INFO_BTF, with /sys mounted");
}

static bool in_user_namespace(void)
{
	g_autofree char *map = NULL;
	return g_file_get_contents("/proc/self/uid_map", &map, NULL, NULL) &&
	       !strstr(map, " 4294967295\n");
}

static void check_capabilities(struct doctor *doctor)
{
	if (in_user_namespace()) {
		doctor_row(doctor, VERDICT_FAIL, "Capabilities",
			   "those of a user namespace, which do not count for BPF");
		doctor_remedy("run scalene-bpf on the host, and attach to the process from there");
		return;
	}
	struct identity *self = identity_of_process(getpid());
	doctor->capabilities = self ? self->capabilities : 0;
	identity_destroy(self);

	bool admin = holds(doctor, CAP_SYS_ADMIN);
	g_autofree char *missing =
		g_strconcat(admin || holds(doctor, CAP_BPF) ? "" : " CAP_BPF",
			    admin || holds(doctor, CAP_PERFMON) ? "" : " CAP_PERFMON", NULL);
	if (missing[0]) {
		doctor_row(doctor, VERDICT_FAIL, "Capabilities", "missing:%s", missing);
		doctor_remedy("use sudo or --sudo; in Docker, add --cap-add SYS_ADMIN --cap-add "
			      "SYS_PTRACE");
	} else if (!holds(doctor, CAP_SYS_PTRACE)) {
		doctor_row(doctor, VERDICT_NOTE, "Capabilities",
			   "no CAP_SYS_PTRACE, so other users' processes cannot be profiled");
		doctor_remedy("use sudo; in Docker, add --cap-add SYS_PTRACE");
	} else {
		doctor_row(doctor, VERDICT_OK, "Capabilities", "%s and CAP_SYS_PTRACE",
			   admin ? "CAP_SYS_ADMIN" : "CAP_BPF, CAP_PERFMON");
	}
}

static void check_lockdown(struct doctor *doctor)
{
	g_autofree char *modes = NULL;
	if (!g_file_get_contents(LOCKDOWN_FILE, &modes, NULL, NULL)) {
		doctor_row(doctor, VERDICT_OK, "Lockdown", "none reported");
	} else if (strstr(modes, "[confidentiality]")) {
		doctor_row(doctor, VERDICT_FAIL, "Lockdown",
			   "confidentiality, which forbids BPF to read the kernel's memory");
		doctor_remedy("boot with lockdown=integrity");
	} else {
		doctor_row(doctor, VERDICT_OK, "Lockdown", "%s",
			   strstr(modes, "[none]") ? "none" : "integrity, which allows tracing");
	}
}

static void check_perf(struct doctor *doctor)
{
	int paranoia = 0;
	int rate = 0;
	if (!read_setting(SETTINGS "perf_event_paranoid", &paranoia) ||
	    !read_setting(SETTINGS "perf_event_max_sample_rate", &rate)) {
		doctor_row(doctor, VERDICT_FAIL, "Perf events",
			   "this kernel has no settings for them");
		doctor_remedy("use a kernel built with CONFIG_PERF_EVENTS");
		return;
	}
	bool too_slow = rate < DEFAULT_RATE_HZ;
	bool too_strict = paranoia >= STRICTEST_PARANOIA && !holds(doctor, CAP_SYS_ADMIN);
	doctor_row(doctor,
		   too_slow     ? VERDICT_FAIL
		   : too_strict ? VERDICT_NOTE
				: VERDICT_OK,
		   "Perf events", "perf_event_paranoid is %d, perf_event_max_sample_rate is %d",
		   paranoia, rate);
	if (too_slow)
		doctor_remedy(
			"sysctl kernel.perf_event_max_sample_rate=100000, or samples are lost");
	if (too_strict)
		doctor_remedy("use sudo, or sysctl kernel.perf_event_paranoid=2");
}

static void check_seccomp(struct doctor *doctor)
{
	if (prctl(PR_GET_SECCOMP) == 0) {
		doctor_row(doctor, VERDICT_OK, "Seccomp", "no filter");
		return;
	}
	doctor_row(doctor, VERDICT_NOTE, "Seccomp", "a filter is in force");
	doctor_remedy("if the programs do not load, allow bpf and perf_event_open; in Docker, add "
		      "--security-opt seccomp=unconfined");
}

static void check_yama(struct doctor *doctor)
{
	int scope = 0;
	if (!read_setting(SETTINGS "yama/ptrace_scope", &scope)) {
		doctor_row(doctor, VERDICT_OK, "Yama", "not in use");
	} else if (scope >= YAMA_NO_ATTACH) {
		doctor_row(doctor, VERDICT_FAIL, "Yama",
			   "ptrace_scope is %d, so no process may read another", scope);
		doctor_remedy(
			"set kernel.yama.ptrace_scope to 2 or less in /etc/sysctl.d, and reboot");
	} else if (scope && !holds(doctor, CAP_SYS_PTRACE)) {
		doctor_row(doctor, scope == 1 ? VERDICT_NOTE : VERDICT_FAIL, "Yama",
			   "ptrace_scope is %d, so %s", scope,
			   scope == 1 ? "only a launch works" : "no process can be read");
		doctor_remedy("use sudo, or sysctl kernel.yama.ptrace_scope=0");
	} else {
		doctor_row(doctor, VERDICT_OK, "Yama", "ptrace_scope is %d", scope);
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
		.program_fd = kernel_probe_program_fd(kernel, PROGRAM_COPY),
		.file_fd = file_fd,
		.pid = getpid(),
		.probes = { .count = 1,
			    .file_offsets = { (uintptr_t)probe_site - mapping->span.start +
					      mapping->file_offset } },
	};
	g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(int));
	g_array_set_clear_func(fds, (GDestroyNotify)close_fd);
	return uprobes_attach(&request, fds);
}

static void check_uprobes(struct doctor *doctor, const struct kernel *kernel, bool multi)
{
	int refusal = try_uprobe(kernel, multi);
	if (refusal) {
		doctor_row(doctor, VERDICT_FAIL, "Uprobes",
			   "refused (%s), so memory is seen only as mappings and page faults",
			   g_strerror(refusal));
		doctor_remedy("%s", refusal == EACCES || refusal == EPERM
					    ? "use sudo, or add CAP_SYS_ADMIN"
					    : "use a kernel built with CONFIG_UPROBE_EVENTS");
	} else if (multi) {
		doctor_row(doctor, VERDICT_OK, "Uprobes", "attach, as uprobe_multi links");
	} else {
		doctor_row(
			doctor, VERDICT_NOTE, "Uprobes",
			"attach, as perf links, which are slow to detach and serve few processes");
		doctor_remedy("Linux 6.10 or later has better ones");
	}
}

static void check_programs(struct doctor *doctor)
{
	struct kernel_options options = { .period_ns = NS_PER_SEC / DEFAULT_RATE_HZ,
					  .memory = true,
					  .waits = true,
					  .probes = true,
					  .multi_probes = uprobes_multi_works(),
					  .ring_bytes = TRIAL_RING_BYTES };
	g_autoptr(GError) error = NULL;
	struct kernel *kernel = kernel_create(&options, &error);
	doctor->bpf_works = kernel && kernel_arm(kernel, &error);
	if (doctor->bpf_works) {
		doctor_row(doctor, VERDICT_OK, "BPF programs", "load and attach");
		check_uprobes(doctor, kernel, options.multi_probes);
	} else {
		doctor_error(doctor, "BPF programs", error);
		doctor_row(doctor, VERDICT_NOTE, "Uprobes", "cannot be tried without the programs");
	}
	kernel_destroy(kernel);

	if (uprobes_return_is_safe()) {
		doctor_row(doctor, VERDICT_OK, "Return probes", "safe for programs under seccomp");
		return;
	}
	doctor_row(doctor, VERDICT_FAIL, "Return probes",
		   "could kill a program under seccomp, so malloc is not probed");
	doctor_remedy("update the kernel: later stable releases have a fix");
}

void doctor_examine_host(struct doctor *doctor)
{
	check_kernel(doctor);
	check_capabilities(doctor);
	check_lockdown(doctor);
	check_perf(doctor);
	check_seccomp(doctor);
	check_yama(doctor);
	check_programs(doctor);
}
