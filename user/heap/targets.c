#include "heap/targets.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "target/residence.h"
#include "target/thread_stats.h"

struct search {
	struct runtime_finder *finder;
	struct heap_targets *targets;
};

/* A child that shares its parent's memory, as after vfork(), has none of its own. */
static bool is_listed(const struct heap_targets *targets, pid_t pid)
{
	for (guint i = 0; i < targets->all->len; i++) {
		pid_t other = g_array_index(targets->all, struct heap_target, i).pid;
		if (other == pid || share_address_space(other, pid))
			return true;
	}
	return false;
}

/* Returns whether it is Python that can be read. It sets *error only if it may be Python. */
static bool add_process(struct search *search, pid_t pid, GError **error)
{
	if (is_listed(search->targets, pid))
		return true;
	SCOPED_FD int memory_fd = proc_open(pid, "mem", O_RDONLY);
	if (memory_fd < 0 && (errno == EACCES || errno == EPERM) && process_incarnation(pid))
		return fail(error, "no permission to read process %d; run scalene-bpf with sudo",
			    pid);
	if (memory_fd < 0 || pid == getpid())
		return false;
	struct runtime runtime;
	enum runtime_search result = runtime_find(search->finder, pid, true, &runtime, error);
	if (result == RUNTIME_REFUSED)
		g_prefix_error(error, "process %d: ", pid);
	if (result == RUNTIME_FOUND) {
		struct heap_target target = heap_target_of(pid, &runtime);
		g_array_append_val(search->targets->all, target);
		if (!search->targets->python)
			search->targets->python = g_strdup(runtime.interpreter->name);
	}
	runtime_finder_trim(search->finder);
	return result == RUNTIME_FOUND;
}

static bool add_family(struct search *search, pid_t pid, bool with_children, GError **error)
{
	g_autoptr(GError) refusal = NULL;
	bool has_python = add_process(search, pid, &refusal);
	if (refusal)
		return fail(error, "%s", refusal->message);
	GPtrArray *refusals = search->targets->refusals;
	guint earlier_refusals = refusals->len;
	g_autoptr(GArray) descendants = with_children ? proc_descendants(pid) : NULL;
	for (guint i = 0; descendants && i < descendants->len; i++) {
		has_python |= add_process(search, g_array_index(descendants, pid_t, i), &refusal);
		if (refusal)
			g_ptr_array_add(refusals, g_strdup(refusal->message));
		g_clear_error(&refusal);
	}
	if (!has_python && refusals->len > earlier_refusals)
		return fail(error, "%s", (char *)refusals->pdata[earlier_refusals]);
	return has_python || runtime_explain_no_python(pid, with_children, error);
}

bool heap_targets_find(const GArray *pids, bool with_children, struct heap_targets *targets,
		       GError **error)
{
	*targets = (struct heap_targets){ g_array_new(FALSE, FALSE, sizeof(struct heap_target)),
					  NULL, g_ptr_array_new_with_free_func(g_free) };
	struct search search = { runtime_finder_create(), targets };
	bool found = true;
	for (guint i = 0; found && i < pids->len; i++)
		found = add_family(&search, g_array_index(pids, pid_t, i), with_children, error);
	runtime_finder_destroy(search.finder);
	return found;
}

void heap_targets_clear(struct heap_targets *targets)
{
	g_clear_pointer(&targets->all, g_array_unref);
	g_clear_pointer(&targets->python, g_free);
	g_clear_pointer(&targets->refusals, g_ptr_array_unref);
}
