#include "dump/dump.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "dump/deadlocks.h"
#include "dump/tasks.h"
#include "dump/threads.h"
#include "dump/waits.h"
#include "target/thread_stats.h"

/* A cycle of waits that moved is looked at again. */
#define LOOK_TRIES 3

struct dumper {
	const struct dump_options *options;
	struct runtime_finder *finder;
	GHashTable *outcomes; /* PID -> enum outcome */
	struct dump dump;
};

enum outcome {
	NOT_TRIED,
	NOT_PYTHON,
	DUMPED,
	FAILED,
};

static struct dump_process *read_process(const struct dumper *dumper, pid_t pid,
					 const struct runtime *runtime, int memory_fd)
{
	for (int tries = 1;; tries++) {
		struct dump_process *process = dump_process_create(pid);
		struct look *look =
			look_create(dumper->options, dumper->finder, runtime, memory_fd, process);
		threads_read(look);
		waits_read(look);
		bool is_last = deadlocks_find(look) || tries == LOOK_TRIES || look_is_spent(look);
		if (is_last)
			tasks_read(look);
		look_destroy(look);
		if (is_last)
			return process;
		dump_process_destroy(process);
	}
}

static void describe(struct dump_process *process, const struct runtime *runtime)
{
	process->parent = proc_parent(process->pid);
	process->interpreter = dump_keep(process, runtime->interpreter->name);
	g_auto(GStrv) words = proc_read_strings(process->pid, "cmdline");
	/* A process that has changed its title pads it with empty words. */
	guint count = g_strv_length(words);
	while (count && !words[count - 1][0])
		count--;
	for (guint i = 0; i < count; i++)
		g_ptr_array_add(process->command, (char *)dump_keep(process, words[i]));
}

static enum outcome add_process(struct dumper *dumper, pid_t pid, GError **error)
{
	uint64_t incarnation = process_incarnation(pid);
	SCOPED_FD int memory_fd = proc_open(pid, "mem", O_RDONLY);
	if (memory_fd < 0 && incarnation && (errno == EACCES || errno == EPERM)) {
		fail(error, "no permission to read process %d; run scalene-bpf with sudo", pid);
		return FAILED;
	}
	if (memory_fd < 0)
		return NOT_PYTHON;
	struct runtime runtime;
	enum runtime_search result = runtime_find(dumper->finder, pid, true, &runtime, error);
	if (result == RUNTIME_REFUSED) {
		g_prefix_error(error, "process %d: ", pid);
		return FAILED;
	}
	if (result == RUNTIME_ABSENT)
		return NOT_PYTHON;
	struct dump_process *process = read_process(dumper, pid, &runtime, memory_fd);
	describe(process, &runtime);
	if (process_incarnation(pid) != incarnation)
		dump_note(process, "It exited or began another program while it was read, so this "
				   "may be incomplete.");
	g_ptr_array_add(dumper->dump.processes, process);
	return DUMPED;
}

static void add_failure(struct dumper *dumper, pid_t pid, const GError *error)
{
	struct dump_failure failure = { pid, g_utf8_make_valid(error->message, -1) };
	g_array_append_val(dumper->dump.failures, failure);
}

static enum outcome visit(struct dumper *dumper, pid_t pid)
{
	enum outcome outcome =
		GPOINTER_TO_INT(g_hash_table_lookup(dumper->outcomes, GINT_TO_POINTER(pid)));
	if (outcome != NOT_TRIED)
		return outcome;
	g_autoptr(GError) error = NULL;
	outcome = pid == getpid() ? NOT_PYTHON : add_process(dumper, pid, &error);
	if (outcome == FAILED)
		add_failure(dumper, pid, error);
	g_hash_table_insert(dumper->outcomes, GINT_TO_POINTER(pid), GINT_TO_POINTER(outcome));
	runtime_finder_trim(dumper->finder);
	return outcome;
}

static void visit_family(struct dumper *dumper, pid_t pid)
{
	bool has_python = visit(dumper, pid) != NOT_PYTHON;
	g_autoptr(GArray) descendants = dumper->options->no_children ? NULL : proc_descendants(pid);
	for (guint i = 0; descendants && i < descendants->len; i++)
		has_python |= visit(dumper, g_array_index(descendants, pid_t, i)) != NOT_PYTHON;
	if (has_python)
		return;
	g_autoptr(GError) error = NULL;
	runtime_explain_no_python(pid, !dumper->options->no_children, &error);
	add_failure(dumper, pid, error);
}

static void failure_clear(void *failure)
{
	g_free(((struct dump_failure *)failure)->message);
}

struct dump dump_take(const GArray *pids, const struct dump_options *options)
{
	g_autoptr(GHashTable) outcomes = g_hash_table_new(NULL, NULL);
	struct dump dump = {
		g_ptr_array_new_with_free_func((GDestroyNotify)dump_process_destroy),
		g_array_new(FALSE, FALSE, sizeof(struct dump_failure)),
	};
	g_array_set_clear_func(dump.failures, failure_clear);
	struct dumper dumper = { options, runtime_finder_create(), outcomes, dump };
	for (guint i = 0; i < pids->len; i++)
		visit_family(&dumper, g_array_index(pids, pid_t, i));
	runtime_finder_destroy(dumper.finder);
	return dump;
}

void dump_clear(struct dump *dump)
{
	g_ptr_array_unref(dump->processes);
	g_array_unref(dump->failures);
}
