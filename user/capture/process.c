#include "capture/process.h"

#include "cpython/locks.h"

#define MAX_COMMAND_BYTES 4096

static void thread_destroy(void *thread)
{
	states_clear(&((struct thread *)thread)->states);
	g_free(thread);
}

void process_set_context(struct process *process, struct context *context)
{
	if (process->context)
		g_hash_table_remove(process->context->members, GUINT_TO_POINTER(process->id));
	process->context = context;
	g_hash_table_insert(context->members, GUINT_TO_POINTER(process->id), process);
}

struct process *process_create(struct context *context, uint32_t id, pid_t pid)
{
	struct process *process = g_new0(struct process, 1);
	process->id = id;
	process_set_context(process, context);
	process->pid = pid;
	process->born_ns = process->clock_ns = context_now_ns(context);
	process->threads = g_hash_table_new_full(NULL, NULL, NULL, thread_destroy);
	return process;
}

void process_destroy(struct process *process)
{
	g_hash_table_remove(process->context->members, GUINT_TO_POINTER(process->id));
	g_hash_table_unref(process->threads);
	states_clear(&process->states);
	filesystem_unref(process->filesystem);
	native_process_destroy(process->native);
	runtime_release(&process->runtime);
	g_free(process->command);
	g_free(process->launchers);
	g_free(process);
}

static void begin_python(struct process *process, const struct runtime *runtime)
{
	process->runs_python = true;
	process->runtime = *runtime;
	runtime_retain(runtime);
}

void process_set_runtime(struct process *process, const struct runtime *runtime)
{
	begin_python(process, runtime);
	pid_t pid = process->pid;
	for (int i = 0; i < MAX_ANCESTORS && (pid = proc_parent(pid)) > 0; i++)
		process->ancestors[i] = pid;
	process->filesystem = filesystem_of(process->pid);
	process->native = runtime_native_process(process->context->finder, runtime, process->pid,
						 process->filesystem);
	g_auto(GStrv) arguments = proc_read_strings(process->pid, "cmdline");
	g_autofree char *command = g_strjoinv(" ", arguments);
	process->command = g_strndup(command, MIN(strlen(command), MAX_COMMAND_BYTES));
	process->launchers = arguments[0] ? g_path_get_dirname(arguments[0]) : NULL;
}

void process_set_parent(struct process *process, const struct process *parent)
{
	process->forked = true;
	if (!parent)
		return;
	process_set_context(process, parent->context);
	begin_python(process, &parent->runtime);
	process->parent = parent->id;
	process->is_child = true;
	process->ancestors[0] = parent->pid;
	memcpy(process->ancestors + 1, parent->ancestors, (MAX_ANCESTORS - 1) * sizeof(pid_t));
	process->filesystem = filesystem_ref(parent->filesystem);
	process->native = native_process_fork(parent->native, process->pid);
	process->command = g_strdup(parent->command);
	process->launchers = g_strdup(parent->launchers);
}

void process_set_child(struct process *process)
{
	process->is_child = true;
}

void process_set_termination(struct process *process, struct termination termination)
{
	process->termination = termination;
	if (process->row)
		recorded_task_set_termination(process->row, termination);
}

void process_set_finalized(struct process *process, int64_t time_ns, uint32_t tid)
{
	process->finalized_ns = time_ns;
	process->finalizing_tid = tid;
}

void process_set_clock(struct process *process, int64_t time_ns)
{
	process->clock_ns = time_ns;
}

void process_end(struct process *process)
{
	process->ended_ns = process->clock_ns;
}

static void give_row(struct process *process, struct thread *thread)
{
	struct recorded_tasks *tasks = recording_tasks(process->context->recording);
	bool lasting = process->clock_ns - process->born_ns >= LASTING_NS;
	if (!process->row || (!process->row->id && lasting))
		process->row = recorded_tasks_add_process(tasks, (uint32_t)process->pid,
							  process->command, lasting);
	recorded_task_set_child(process->row, process->is_child);
	thread->row =
		recorded_tasks_add_thread(tasks, process->row, thread->tid,
					  process->clock_ns - thread->first_seen_ns >= LASTING_NS);
}

void process_forget(struct process *process, enum occasion occasion)
{
	if (occasion == AT_ROTATION)
		process->row = NULL;
	FOR_EACH_VALUE (struct thread, thread, process->threads) {
		states_forget(&thread->states, occasion);
		if (occasion == AT_ROTATION)
			give_row(process, thread);
	}
	states_forget(&process->states, occasion);
}

bool process_is_alive(const struct process *process)
{
	return process->runs_python && !process->ended_ns;
}

bool process_is_running(const struct process *process)
{
	return process_is_alive(process) && !process->finalized_ns;
}

int process_generations_below(const struct process *process, const struct process *other)
{
	for (int i = 0; process != other && i < MAX_ANCESTORS; i++)
		if (process->ancestors[i] == other->pid)
			return i + 1;
	return process == other ? 0 : -1;
}

int64_t process_run_ns(const struct process *process)
{
	return context_run_ns(process->context, process->clock_ns);
}

int process_open_memory(const struct process *process)
{
	return process->context->host->open_memory(process->pid);
}

struct object_reader process_object_reader(const struct process *process, int memory_fd)
{
	return object_reader_for(memory_fd, process->runtime.interpreter->version,
				 &process->runtime.layout);
}

bool process_shows_interpreter_up(const struct process *process, int memory_fd)
{
	const struct py_layout *py = &process->runtime.layout;
	uint64_t finalizing = 0;
	return memory_read(memory_fd, py->runtime + py->runtime_finalizing, &finalizing,
			   sizeof(finalizing)) &&
	       !finalizing;
}

bool process_waits_for_gil(const struct process *process, const struct thread_state *state)
{
	bool has_timeout = false;
	uint64_t futex = thread_state_futex(state, &has_timeout);
	if (!futex || !has_timeout)
		return false;
	SCOPED_FD int memory_fd = process_open_memory(process);
	struct object_reader reader = process_object_reader(process, memory_fd);
	return futex - gil_address(&reader, object_first_interpreter(&reader)) <
	       process->runtime.layout.gil_bytes;
}

struct filesystem *process_filesystem(struct process *process)
{
	if (!process->ended_ns)
		filesystem_follow(&process->filesystem, process->pid);
	return process->filesystem;
}

struct thread *process_thread(struct process *process, uint32_t tid)
{
	struct thread *thread = g_hash_table_lookup(process->threads, GUINT_TO_POINTER(tid));
	if (!thread) {
		thread = g_new0(struct thread, 1);
		thread->tid = tid;
		thread->first_seen_ns = process->clock_ns;
		g_hash_table_insert(process->threads, GUINT_TO_POINTER(tid), thread);
	}
	if (!thread->row ||
	    (!thread->row->id && process->clock_ns - thread->first_seen_ns >= LASTING_NS))
		give_row(process, thread);
	return thread;
}

struct recorded_task *process_own_row(struct process *process)
{
	return process->row ? process->row
			    : process_thread(process, (uint32_t)process->pid)->row->process;
}

struct tally *process_frameless_tally(struct process *process)
{
	return recording_tally(process->context->recording,
			       process_thread(process, (uint32_t)process->pid)->row, NULL, 0);
}

struct tally *process_carry_tally(const struct process *process, const struct thread *thread,
				  const struct tally *old)
{
	return old ? recording_carry(process->context->recording, thread->row, old->stack) : NULL;
}

void process_name_thread(struct process *process, uint32_t tid, const char name[16])
{
	const struct thread *thread = g_hash_table_lookup(process->threads, GUINT_TO_POINTER(tid));
	if (thread)
		recorded_task_rename(thread->row, name);
}

void process_end_thread(struct process *process, uint32_t tid, int64_t time_ns)
{
	const struct thread *thread = g_hash_table_lookup(process->threads, GUINT_TO_POINTER(tid));
	bool is_first = (pid_t)tid == process->pid;
	if (thread)
		recorded_tasks_end_thread(recording_tasks(process->context->recording), thread->row,
					  is_first, time_ns - thread->first_seen_ns);
	if (is_first)
		process->leader_ended_ns = time_ns;
	g_hash_table_remove(process->threads, GUINT_TO_POINTER(tid));
}
