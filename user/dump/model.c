#include "dump/model.h"

static void frame_clear(void *frame)
{
	g_clear_pointer(&((struct dump_frame *)frame)->variables, g_array_unref);
}

static struct dump_stack empty_stack(void)
{
	GArray *frames = g_array_new(FALSE, FALSE, sizeof(struct dump_frame));
	g_array_set_clear_func(frames, frame_clear);
	return (struct dump_stack){ frames, STACK_COMPLETE };
}

static void thread_destroy(void *data)
{
	struct dump_thread *thread = data;
	g_array_unref(thread->stack.frames);
	g_clear_pointer(&thread->c_frames, g_array_unref);
	g_ptr_array_unref(thread->held);
	g_free(thread);
}

static void task_destroy(void *data)
{
	struct dump_task *task = data;
	g_array_unref(task->stack.frames);
	g_ptr_array_unref(task->awaited_tasks);
	g_free(task);
}

struct dump_process *dump_process_create(pid_t pid)
{
	struct dump_process *process = g_new(struct dump_process, 1);
	*process = (struct dump_process){
		.pid = pid,
		.command = g_ptr_array_new(),
		.threads = g_ptr_array_new_with_free_func(thread_destroy),
		.tasks = g_ptr_array_new_with_free_func(task_destroy),
		.locks = g_ptr_array_new_with_free_func(g_free),
		.deadlocks = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
		.notes = g_ptr_array_new(),
		.strings = g_string_chunk_new(4096),
	};
	return process;
}

void dump_process_destroy(struct dump_process *process)
{
	if (!process)
		return;
	g_ptr_array_unref(process->command);
	g_ptr_array_unref(process->threads);
	g_ptr_array_unref(process->tasks);
	g_ptr_array_unref(process->locks);
	g_ptr_array_unref(process->deadlocks);
	g_ptr_array_unref(process->notes);
	g_string_chunk_free(process->strings);
	g_free(process);
}

const char *dump_keep(struct dump_process *process, const char *text)
{
	g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
	return valid ? g_string_chunk_insert_const(process->strings, valid) : NULL;
}

void dump_note(struct dump_process *process, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	const char *kept = dump_keep(process, text);
	if (!g_ptr_array_find(process->notes, kept, NULL))
		g_ptr_array_add(process->notes, (char *)kept);
}

struct dump_thread *dump_add_thread(struct dump_process *process, pid_t tid)
{
	struct dump_thread *thread = g_new(struct dump_thread, 1);
	*thread = (struct dump_thread){ .tid = tid,
					.stack = empty_stack(),
					.held = g_ptr_array_new() };
	g_ptr_array_add(process->threads, thread);
	return thread;
}

struct dump_task *dump_add_task(struct dump_process *process)
{
	struct dump_task *task = g_new(struct dump_task, 1);
	*task = (struct dump_task){ .stack = empty_stack(), .awaited_tasks = g_ptr_array_new() };
	g_ptr_array_add(process->tasks, task);
	return task;
}

struct dump_lock *dump_add_lock(struct dump_process *process, uint64_t address)
{
	struct dump_lock *lock = g_new0(struct dump_lock, 1);
	lock->address = address;
	g_ptr_array_add(process->locks, lock);
	return lock;
}

struct dump_thread *dump_blocker(const struct dump_thread *thread)
{
	return thread->wait.lock ? thread->wait.lock->holder : thread->wait.joined;
}

const char *dump_task_state(const struct dump_task *task)
{
	static const char *const words[] = {
		[TASK_WAITING] = "waiting",
		[TASK_READY] = "ready",
		[TASK_RUNNING] = "running",
		[TASK_NEW] = "new",
	};
	return words[task->state];
}
