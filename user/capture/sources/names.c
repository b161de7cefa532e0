/* Reads the names that Python has for threads and processes. Before 3.14 the kernel is not told. */
#include "capture/sources/source.h"
#include "capture/sources/stacks.h"
#include "cpython/threading.h"
#include "target/thread_stats.h"
#include "util/cpu_budget.h"

/* A name can change, so it is read again each time that its owner's age has doubled. */
#define MIN_PAUSE_NS (5 * NS_PER_MS)
#define MAX_PAUSE_NS (10 * NS_PER_SEC)

static const struct cpu_share reading_share = { 400, 50 * NS_PER_MS };

struct name {
	char *text; /* or NULL */
	int64_t due_ns;
	pid_t inner_tid;
};

struct modules {
	struct import_watch watch;
	uint64_t threading, process;
};

struct pace {
	int64_t next_ns;
	struct cpu_budget budget;
};

static void name_clear(void *state)
{
	g_free(((struct name *)state)->text);
}

/* Of a thread or of a process. */
static const struct state_type name_type = { sizeof(struct name), name_clear, 0 };
static const struct state_type modules_type = { .size = sizeof(struct modules) };
static const struct state_type pace_type = { .size = sizeof(struct pace) };

static struct name *name_of(struct thread *thread)
{
	return states_get(&thread->states, &name_type);
}

/* Searching sys.modules is slow, so it waits until the module is there. */
static const struct modules *find_modules(struct process *process,
					  const struct object_reader *reader)
{
	static const char *const names[] = { THREADING_MODULE, PROCESS_MODULE, NULL };
	struct modules *modules = states_get(&process->states, &modules_type);
	if (modules->threading && (modules->process || !process->is_child))
		return modules;
	unsigned found = object_new_imports(reader, &modules->watch, names);
	if (found & 1)
		modules->threading = object_imported_module(reader, THREADING_MODULE);
	if (found & 2)
		modules->process = object_imported_module(reader, PROCESS_MODULE);
	return modules;
}

/* Takes over `text`. What stands for a thread of C code, or for no child, says nothing. */
static void set_name(struct name *name, char *text)
{
	if (text && text[0] && !g_str_has_prefix(text, "Dummy-") &&
	    strcmp(text, "MainProcess") != 0) {
		g_free(name->text);
		name->text = text;
	} else {
		g_free(text);
	}
}

static void name_rows(struct process *process)
{
	const struct name *own = states_get(&process->states, &name_type);
	if (process->row)
		recorded_task_give_name(process->row, own->text);
	FOR_EACH_VALUE (struct thread, thread, process->threads)
		recorded_task_give_name(thread->row, name_of(thread)->text);
}

static void read_threads(struct process *process, const struct object_reader *reader,
			 uint64_t module, const GPtrArray *due)
{
	g_autofree struct remote_walk *remote = stacks_open_walk(process, reader->memory_fd);
	g_autoptr(GHashTable) by_tid = remote_walk_python_threads(remote, &process->runtime.libc);
	g_autoptr(GHashTable) objects = threading_threads(reader, module);
	for (guint i = 0; i < due->len; i++) {
		struct thread *thread = due->pdata[i];
		struct name *name = name_of(thread);
		if (!name->inner_tid)
			name->inner_tid = thread_inner_id(process->pid, (pid_t)thread->tid);
		const struct python_thread *python =
			g_hash_table_lookup(by_tid, GINT_TO_POINTER(name->inner_tid));
		const void *object =
			python ? g_hash_table_lookup(objects, GSIZE_TO_POINTER(python->pthread))
			       : NULL;
		if (object)
			set_name(name, threading_name(reader, GPOINTER_TO_SIZE(object)));
	}
}

static void read_names(struct process *process, int64_t time_ns)
{
	g_autoptr(GPtrArray) due = g_ptr_array_new();
	FOR_EACH_VALUE (struct thread, thread, process->threads) {
		struct name *name = name_of(thread);
		if (time_ns < name->due_ns)
			continue;
		name->due_ns = time_ns +
			       CLAMP(time_ns - thread->first_seen_ns, MIN_PAUSE_NS, MAX_PAUSE_NS);
		g_ptr_array_add(due, thread);
	}
	if (!due->len)
		return;
	/* The first thread has a name only once threading is imported, as it is for a second. */
	struct thread *first = g_hash_table_lookup(process->threads, GINT_TO_POINTER(process->pid));
	if (first && !name_of(first)->text && !g_ptr_array_find(due, first, NULL))
		g_ptr_array_add(due, first);
	SCOPED_FD int memory_fd = process_open_memory(process);
	struct object_reader reader = process_object_reader(process, memory_fd);
	const struct modules *modules = find_modules(process, &reader);
	if (modules->threading)
		read_threads(process, &reader, modules->threading, due);
	if (modules->process)
		set_name(states_get(&process->states, &name_type),
			 threading_name(&reader, threading_own_process(&reader, modules->process)));
	name_rows(process);
}

/* It asks for no wake-up of its own. */
static int64_t step(struct context *context, GHashTable *processes)
{
	struct pace *pace = states_get(&context->states, &pace_type);
	int64_t time_ns = context_now_ns(context);
	if (time_ns < pace->next_ns)
		return INT64_MAX;
	int64_t start_ns = thread_cpu_ns();
	FOR_EACH_PROCESS(process, processes)
	if (process_is_running(process))
		read_names(process, time_ns);
	cpu_budget_spend(&pace->budget, reading_share, time_ns, thread_cpu_ns() - start_ns);
	pace->next_ns = MAX(time_ns + MIN_PAUSE_NS, cpu_budget_due_ns(pace->budget, reading_share));
	return INT64_MAX;
}

static void inherit(struct process *child, struct process *parent)
{
	*(struct modules *)states_get(&child->states, &modules_type) =
		*(struct modules *)states_get(&parent->states, &modules_type);
}

static void start_again(struct process *process)
{
	*(struct modules *)states_get(&process->states, &modules_type) = (struct modules){ 0 };
}

const struct source names_source = {
	.inherit = inherit,
	.start_again = start_again,
	.carry = name_rows,
	.step = step,
};
