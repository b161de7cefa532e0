#include "capture/targets.h"

#include <errno.h>
#include <unistd.h>

/* A process this young may be a wrapper that is about to exec Python. */
#define YOUNG_PROCESS_NS (500 * NS_PER_MS)

static enum runtime_search await_interpreter(const struct context *context, pid_t pid,
					     struct runtime *runtime, GError **error)
{
	for (int tries = 1;; tries++) {
		enum runtime_search result =
			context->host->find_runtime(context->finder, pid, true, runtime, error);
		int64_t age_ns = proc_age_ns(pid);
		if (result == RUNTIME_FOUND || result == RUNTIME_REFUSED || !age_ns ||
		    age_ns > YOUNG_PROCESS_NS || tries == 100)
			return result;
		g_usleep(10000);
	}
}

GArray *target_descendants(pid_t pid)
{
	GArray *descendants = proc_descendants(pid);
	for (guint i = descendants->len; i-- > 0;)
		if (g_array_index(descendants, pid_t, i) == getpid())
			g_array_remove_index(descendants, i);
	return descendants;
}

static bool has_python_under_it(const struct context *context, pid_t pid)
{
	g_autoptr(GArray) descendants = target_descendants(pid);
	struct runtime runtime;
	for (guint i = 0; i < descendants->len; i++)
		if (context->host->find_runtime(context->finder,
						g_array_index(descendants, pid_t, i), true,
						&runtime, NULL) == RUNTIME_FOUND)
			return true;
	return false;
}

bool target_check(const struct context *context, pid_t pid, GError **error)
{
	SCOPED_FD int memory_fd = context->host->open_memory(pid);
	if (memory_fd < 0 && (errno == EACCES || errno == EPERM))
		return fail(error, "no permission to read process %d; run scalene-bpf with sudo",
			    pid);
	struct runtime runtime;
	enum runtime_search result = await_interpreter(context, pid, &runtime, error);
	if (result != RUNTIME_ABSENT)
		return result != RUNTIME_REFUSED;

	bool with_children = !context->options->no_children;
	return (with_children && has_python_under_it(context, pid)) ||
	       runtime_explain_no_python(pid, with_children, error);
}
