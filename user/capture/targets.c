/* Starts a capture on the processes that the user named or launched. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "capture/session.h"

/* A process this young may be a wrapper that is about to exec Python. */
#define YOUNG_PROCESS_NS (500 * NS_PER_MS)
#define MAX_ADOPTION_ROUNDS 4

static bool start(struct capture *capture, const struct method *method, GError **error)
{
	if (!method->start(capture, error))
		return false;
	capture->method = method;
	return true;
}

static enum runtime_search await_interpreter(struct capture *capture, pid_t pid,
					     struct runtime *runtime, GError **error)
{
	for (int tries = 1;; tries++) {
		enum runtime_search result =
			runtime_find(capture->finder, pid, true, runtime, error);
		int64_t age_ns = proc_age_ns(pid);
		if (result == RUNTIME_FOUND || result == RUNTIME_REFUSED || !age_ns ||
		    age_ns > YOUNG_PROCESS_NS || tries == 100)
			return result;
		g_usleep(10000);
	}
}

static GArray *descendants_of(pid_t pid)
{
	GArray *descendants = proc_descendants(pid);
	for (guint i = descendants->len; i-- > 0;)
		if (g_array_index(descendants, pid_t, i) == getpid())
			g_array_remove_index(descendants, i);
	return descendants;
}

static bool has_python_under_it(struct capture *capture, pid_t pid)
{
	g_autoptr(GArray) descendants = descendants_of(pid);
	struct runtime runtime;
	for (guint i = 0; i < descendants->len; i++)
		if (runtime_find(capture->finder, g_array_index(descendants, pid_t, i), true,
				 &runtime, NULL) == RUNTIME_FOUND)
			return true;
	return false;
}

static bool check_target(struct capture *capture, pid_t pid, GError **error)
{
	SCOPED_FD int memory_fd = proc_open(pid, "mem", O_RDONLY);
	if (memory_fd < 0 && (errno == EACCES || errno == EPERM))
		return fail(error, "no permission to read process %d; run scalene-bpf with sudo",
			    pid);
	struct runtime runtime;
	enum runtime_search result = await_interpreter(capture, pid, &runtime, error);
	if (result != RUNTIME_ABSENT)
		return result != RUNTIME_REFUSED;

	g_autofree char *program = proc_readlink(pid, "exe");
	if (!program)
		return fail(error,
			    "process %d has exited or is a kernel thread; give the PID of a "
			    "running Python process",
			    pid);
	if (capture->options->no_children)
		return fail(error,
			    "process %d (%s) is not Python; give the PID of a Python process, or "
			    "leave out --no-children",
			    pid, program);
	return has_python_under_it(capture, pid) ||
	       fail(error,
		    "process %d (%s) is not Python, and nor is any process under it; give the PID "
		    "of a Python process",
		    pid, program);
}

/* Returns whether the process was new to us. */
static bool adopt(struct capture *capture, pid_t pid)
{
	guint known = g_hash_table_size(capture->images);
	struct image *image = capture->method->adopt(capture, pid);
	struct runtime runtime;
	/* Looked for after the adoption, so that any later exec is seen. What is left is polled. */
	if (image && !image->codes &&
	    runtime_find(capture->finder, pid, true, &runtime, NULL) == RUNTIME_FOUND)
		processes_begin_python(capture, image, &runtime);
	return g_hash_table_size(capture->images) > known;
}

static void adopt_tree(struct capture *capture, pid_t pid)
{
	bool found_more = adopt(capture, pid) && !capture->options->no_children;
	/* A child not yet reached may start another. */
	for (int round = 0; found_more && round < MAX_ADOPTION_ROUNDS; round++) {
		g_autoptr(GArray) descendants = descendants_of(pid);
		found_more = false;
		for (guint i = 0; i < descendants->len; i++)
			found_more |= adopt(capture, g_array_index(descendants, pid_t, i));
	}
}

bool capture_attach(struct capture *capture, const GArray *pids, GError **error)
{
	for (guint i = 0; i < pids->len; i++)
		if (!check_target(capture, g_array_index(pids, pid_t, i), error))
			return false;
	capture->profile->attached = true;
	g_autoptr(GError) why = NULL;
	if (!start(capture, capture->options->no_bpf ? &sampler_method : &tracer_method, &why))
		return fail(error, "%s%s", why->message,
			    capture->options->require_bpf ? ""
							  : ". --no-bpf measures time without it");
	for (guint i = 0; i < pids->len; i++)
		adopt_tree(capture, g_array_index(pids, pid_t, i));
	if (!g_hash_table_size(capture->images))
		return fail(error, "process %d exited before profiling began",
			    g_array_index(pids, pid_t, 0));
	/* All are set up first, so that every process is measured over the same time. */
	if (capture->profile->environment.python)
		capture_begin(capture);
	return true;
}

bool capture_follow(struct capture *capture, pid_t pid, GError **error)
{
	g_autoptr(GError) why = NULL;
	if (capture->options->no_bpf || !start(capture, &tracer_method, &why)) {
		if (why && capture->options->require_bpf)
			return fail(error, "%s", why->message);
		if (!start(capture, &sampler_method, error))
			return false;
		if (why)
			say("sampling without BPF, so memory by line, copies, GIL and GC are "
			    "missing: %s",
			    why->message);
	}
	struct image *image = capture->method->adopt(capture, pid);
	if (!image)
		return fail(error, "the program was killed before it could start");
	image->next_search_ns = 0; /* until it execs, it is a copy of us */
	return true;
}
