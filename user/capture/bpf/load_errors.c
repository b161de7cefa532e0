#include "capture/bpf/load_errors.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>

#include "util/descriptors.h"

#define KERNEL_REMEDY "it needs what Linux 6.1 has, with BPF and perf events"
#define DETAILS " (SCALENE_BPF_DEBUG=1 shows details)"
/* The first is the program's context. Linux 5.18 added the last. */
#define SCHED_SWITCH_PARAMETERS 5

bool load_error(GError **error, enum loader_error code, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_set_error_literal(error, LOADER_ERROR, code, text);
	return false;
}

bool load_error_from_errno(GError **error, const char *action)
{
	const char *cause = g_strerror(errno);
	if (errno == EMFILE) {
		g_autofree char *remedy = descriptor_limit_remedy();
		return load_error(error, LOADER_NO_DESCRIPTORS, "cannot %s: %s", action, remedy);
	}
	if (errno == ENFILE)
		return load_error(error, LOADER_NO_DESCRIPTORS,
				  "cannot %s: %s; raise sysctl fs.file-max", action, cause);
	if (errno == ENOMEM || errno == EAGAIN)
		return load_error(error, LOADER_NO_MEMORY,
				  "cannot %s: %s; check the limits on our memory and processes",
				  action, cause);
	if (errno == EPERM || errno == EACCES)
		return load_error(error, LOADER_NO_RIGHTS,
				  "cannot %s: %s; it needs root outside any user namespace, and no "
				  "kernel lockdown or seccomp filter that forbids BPF and perf "
				  "events" DETAILS,
				  action, cause);
	return load_error(error, LOADER_LACKS_FEATURE, "cannot %s: %s; " KERNEL_REMEDY DETAILS,
			  action, cause);
}

bool load_error_from_perf(GError **error)
{
	int cause = errno;
	g_autofree char *level = NULL;
	g_file_get_contents("/proc/sys/kernel/perf_event_paranoid", &level, NULL, NULL);
	/* The levels above 2 are Debian's and Ubuntu's own, and take no account of CAP_PERFMON. */
	if (cause == EACCES && level && g_ascii_strtoll(level, NULL, 10) > 2)
		return load_error(
			error, LOADER_NO_RIGHTS,
			"cannot open a perf event, since kernel.perf_event_paranoid is %s; set it "
			"to 2, or run with CAP_SYS_ADMIN outside any user namespace",
			g_strstrip(level));
	errno = cause;
	return load_error_from_errno(error, "open a perf event");
}

static bool switches_give_task_state(void)
{
	struct btf *types = btf__load_vmlinux_btf();
	int id = types ? btf__find_by_name_kind(types, "btf_trace_sched_switch", BTF_KIND_TYPEDEF)
		       : -1;
	const struct btf_type *type = id > 0 ? btf__type_by_id(types, id) : NULL;
	while (type && !btf_is_func_proto(type))
		type = btf__type_by_id(types, type->type);
	bool given = type && btf_vlen(type) >= SCHED_SWITCH_PARAMETERS;
	btf__free(types);
	return given;
}

/* Returns the name of something that we need and the kernel does not offer, or NULL. */
static const char *missing_feature(void)
{
	static const struct {
		enum bpf_func_id id;
		const char *name;
	} helpers[] = {
		{ BPF_FUNC_probe_read_user, "tracing with BPF" },
		{ BPF_FUNC_probe_read_kernel, "bpf_probe_read_kernel(), as under lockdown" },
		{ BPF_FUNC_ringbuf_output, "BPF ring buffers" },
		{ BPF_FUNC_task_pt_regs, "bpf_task_pt_regs()" },
		{ BPF_FUNC_find_vma, "bpf_find_vma()" },
		{ BPF_FUNC_loop, "bpf_loop()" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(helpers); i++)
		if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, helpers[i].id, NULL) != 1)
			return helpers[i].name;
	if (libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_PERF_EVENT, NULL) != 1)
		return "BPF programs";
	return switches_give_task_state() ? NULL : "a task's state at sched_switch";
}

/* The verifier's log ends with its objection, the states of any endless loop, and statistics. */
static char *objection_in(const char *log)
{
	const char *end = g_strrstr(log, "\ncur state:");
	if (!end)
		end = g_strrstr(log, "\nprocessed ");
	if (!end)
		return NULL;
	const char *start = g_strrstr_len(log, end - log, "\n");
	return start ? g_strndup(start + 1, end - start - 1) : NULL;
}

bool load_error_from_verifier(GError **error, const char *log)
{
	int cause = errno;
	g_autofree char *objection = objection_in(log);
	/* The verifier answers EACCES too, and then it is not about rights. */
	bool verified = objection || cause == EINVAL || cause == E2BIG || cause == ESRCH;
	if (!verified || cause == EPERM || cause == ENOMEM || cause == EMFILE || cause == ENFILE) {
		errno = cause;
		return load_error_from_errno(error, "load the BPF programs");
	}
	const char *missing = missing_feature();
	if (missing || cause == ESRCH)
		return load_error(error, LOADER_LACKS_FEATURE,
				  "cannot load the BPF programs: this kernel does not offer "
				  "%s; " KERNEL_REMEDY DETAILS,
				  missing ? missing : "one of the tracepoints that they use");
	return load_error(
		error, LOADER_REJECTED,
		"the kernel's verifier rejected our BPF programs (%s). That is a fault in "
		"scalene-bpf, not in your system; please report it, with what "
		"SCALENE_BPF_DEBUG=1 prints and the clang that built it",
		objection ? objection : g_strerror(cause));
}
