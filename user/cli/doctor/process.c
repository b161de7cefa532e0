#include "cli/doctor/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <unistd.h>

#include "cli/doctor/host.h"
#include "cpython/runtime.h"

static const char *path_at(const GArray *mappings, uint64_t address)
{
	const struct mapping *mapping = spans_find(mappings, address);
	return mapping ? mapping->path : "a file that has gone";
}

static bool has_own_namespace(pid_t pid, const char *link)
{
	g_autofree char *theirs = proc_readlink(pid, link);
	g_autofree char *ours = proc_readlink(getpid(), link);
	return g_strcmp0(theirs, ours) != 0;
}

static bool check_access(struct checklist *list, pid_t pid)
{
	SCOPED_FD int memory_fd = proc_open(pid, "mem", O_RDONLY);
	if (memory_fd < 0 && (errno == EACCES || errno == EPERM)) {
		checklist_row(list, CHECK_FAIL, "Process", "no permission to read process %d", pid);
		checklist_remedy("%s", doctor_holds(CAP_SYS_PTRACE)
					       ? "see which security module protects it"
					       : "use sudo; in Docker, add --cap-add SYS_PTRACE");
		return false;
	}
	g_autofree char *program = proc_readlink(pid, "exe");
	if (!program) {
		checklist_row(list, CHECK_FAIL, "Process", "%d has exited or is a kernel thread",
			      pid);
		checklist_remedy("give the PID of a running Python process");
		return false;
	}
	checklist_row(list, CHECK_OK, "Process", "%d runs %s%s%s", pid, program,
		      has_own_namespace(pid, "ns/pid") ? ", in another PID namespace" : "",
		      has_own_namespace(pid, "ns/mnt") ? ", with mounts of its own" : "");
	return true;
}

/* An attach takes a wrapper too. Returns the first process under it that has Python, or 0. */
static pid_t python_under(struct runtime_finder *finder, pid_t pid)
{
	g_autoptr(GArray) descendants = proc_descendants(pid);
	for (guint i = 0; i < descendants->len; i++) {
		struct runtime runtime;
		pid_t child = g_array_index(descendants, pid_t, i);
		if (runtime_find(finder, child, false, &runtime, NULL) != RUNTIME_ABSENT)
			return child;
	}
	return 0;
}

static void check_allocator(struct checklist *list, const struct runtime *runtime,
			    const GArray *mappings)
{
	const struct libc *libc = &runtime->libc;
	const char *path = path_at(mappings, libc->module.code.start);
	if (runtime->has_own_malloc) {
		checklist_row(list, CHECK_NOTE, "Allocator",
			      "that of %s, so memory is estimated from the pages that it touches",
			      path_at(mappings, runtime->own_malloc_address));
		checklist_remedy("to see each block, run the program with the C library's malloc");
	} else if (!libc->module.file) {
		checklist_row(list, CHECK_NOTE, "Allocator",
			      "not found, so memory is seen only as mappings and page faults");
	} else if (!libc->is_glibc) {
		checklist_row(list, CHECK_NOTE, "Allocator",
			      "that of %s, not glibc, so frees are missed while the probes are off",
			      path);
	} else {
		checklist_row(list, CHECK_OK, "Allocator", "glibc's malloc, in %s", path);
	}
	if (runtime->interpreter->version->free_threaded)
		checklist_row(
			list, CHECK_NOTE, "Objects",
			"are in mimalloc, so they are estimated from the pages that it touches");
}

static void check_usdt(struct checklist *list, const char *topic, const struct probe_set *probes,
		       const char *fallback)
{
	if (probes->count)
		checklist_row(list, CHECK_OK, topic, "%u USDT sites", probes->count);
	else
		checklist_row(list, CHECK_NOTE, topic, "no USDT sites; times come from %s",
			      fallback);
}

static void check_probes(struct checklist *list, const struct runtime *runtime)
{
	const struct libc *libc = &runtime->libc;
	checklist_row(list, libc->allocators.count ? CHECK_OK : CHECK_NOTE, "malloc probes",
		      "%u sites in the C library", libc->allocators.count);
	if (libc->copiers.count)
		checklist_row(list, CHECK_OK, "memcpy probe",
			      "counts copies from %" PRIu64 " bytes", libc->min_copy_bytes);
	else
		checklist_row(list, CHECK_NOTE, "memcpy probe",
			      "no site, so copies are not counted");
	check_usdt(list, "GC probes", &runtime->collector_probes, "the collector's state");
	check_usdt(list, "Import probes", &runtime->import_probes, "the stacks");
}

static void check_runtime(struct checklist *list, pid_t pid, const struct runtime *runtime)
{
	g_autoptr(GArray) mappings = proc_code_mappings(pid);
	checklist_row(list, CHECK_OK, "Interpreter", "%s, in %s", runtime->interpreter->name,
		      path_at(mappings, runtime->module.code.start));
	check_allocator(list, runtime, mappings);
	check_probes(list, runtime);
	if (runtime->jit_is_on) {
		checklist_row(list, CHECK_NOTE, "JIT", "is on, so time may move between lines");
		checklist_remedy("run the program with PYTHON_JIT=0");
	}
	for (guint i = 0; i < mappings->len; i++)
		if (strstr(g_array_index(mappings, struct mapping, i).path, "/_greenlet."))
			checklist_row(list, CHECK_NOTE, "Greenlets",
				      "only the running one is seen");
}

void doctor_examine_process(struct checklist *list, pid_t pid)
{
	if (!check_access(list, pid))
		return;
	struct runtime_finder *finder = runtime_finder_create();
	struct runtime runtime;
	g_autoptr(GError) error = NULL;
	enum runtime_search result = runtime_find(finder, pid, true, &runtime, &error);
	pid_t descendant = result == RUNTIME_ABSENT ? python_under(finder, pid) : 0;
	if (descendant) {
		checklist_row(list, CHECK_NOTE, "Wrapper",
			      "it is not Python, but process %d under it is", descendant);
		pid = descendant;
		result = runtime_find(finder, pid, true, &runtime, &error);
	}
	if (result == RUNTIME_ABSENT) {
		checklist_row(list, CHECK_FAIL, "Interpreter",
			      "it is not Python, and nor is any process under it");
		checklist_remedy("give the PID of a Python process");
	} else if (result == RUNTIME_REFUSED) {
		checklist_row(list, CHECK_FAIL, "Interpreter", "%s", error->message);
		checklist_remedy("run the program on a supported CPython whose files we may read");
	} else {
		check_runtime(list, pid, &runtime);
	}
	runtime_finder_destroy(finder);
}
