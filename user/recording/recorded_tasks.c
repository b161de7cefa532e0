#include "recording/recorded_tasks.h"

#define MAX_TIMELINES 512
/* Once there are this many, a brief thread gives its timeline back as it ends. */
#define PLENTY_OF_TIMELINES 64

static void task_destroy(void *data)
{
	struct recorded_task *task = data;
	holding_clear(&task->holding);
	holding_clear(&task->resident);
	g_free(task->activity);
	g_free(task->name);
	g_free(task->given_name);
	g_free(task);
}

struct recorded_tasks *recorded_tasks_create(void)
{
	struct recorded_tasks *tasks = g_new0(struct recorded_tasks, 1);
	tasks->processes = g_ptr_array_new_with_free_func(task_destroy);
	tasks->threads = g_ptr_array_new_with_free_func(task_destroy);
	return tasks;
}

void recorded_tasks_destroy(struct recorded_tasks *tasks)
{
	g_ptr_array_unref(tasks->processes);
	g_ptr_array_unref(tasks->threads);
	g_free(tasks);
}

static struct recorded_task *add_task(GPtrArray *rows, uint32_t id, const char *name)
{
	struct recorded_task *task = g_new0(struct recorded_task, 1);
	task->id = id;
	task->index = rows->len;
	task->name = g_utf8_make_valid(name, -1);
	g_ptr_array_add(rows, task);
	return task;
}

struct recorded_task *recorded_tasks_add_process(struct recorded_tasks *tasks, uint32_t pid,
						 const char *command, bool lasting)
{
	if (tasks->processes->len < MAX_PROCESS_ROWS &&
	    (lasting || tasks->brief_processes < MAX_BRIEF_PROCESSES))
		return add_task(tasks->processes, pid, command);
	if (!tasks->many_processes)
		tasks->many_processes = add_task(tasks->processes, 0, "(further processes)");
	return tasks->many_processes;
}

struct recorded_task *recorded_tasks_shared_thread(struct recorded_tasks *tasks,
						   struct recorded_task *process)
{
	if (!process->many_threads) {
		process->many_threads = add_task(tasks->threads, 0, "(further threads)");
		process->many_threads->process = process;
	}
	return process->many_threads;
}

struct recorded_task *recorded_tasks_add_thread(struct recorded_tasks *tasks,
						struct recorded_task *process, uint32_t tid,
						bool lasting)
{
	bool has_room = process->id && tasks->threads->len < MAX_THREAD_ROWS &&
			(lasting || tid == process->id || tasks->brief_threads < MAX_BRIEF_THREADS);
	if (!has_room)
		return recorded_tasks_shared_thread(tasks, process);
	struct recorded_task *thread = add_task(tasks->threads, tid, "");
	thread->process = process;
	return thread;
}

void recorded_tasks_end_thread(struct recorded_tasks *tasks, struct recorded_task *thread,
			       bool is_first, int64_t life_ns)
{
	if (!thread->id || life_ns >= LASTING_NS)
		return;
	tasks->brief_threads++;
	tasks->brief_processes += is_first;
	if (thread->activity && tasks->timelines > PLENTY_OF_TIMELINES) {
		g_clear_pointer(&thread->activity, g_free);
		tasks->timelines--;
	}
}

struct activity *recorded_tasks_timeline(struct recorded_tasks *tasks, struct recorded_task *thread)
{
	if (!thread->activity && thread->id && tasks->timelines < MAX_TIMELINES) {
		thread->activity = activity_create();
		tasks->timelines++;
	}
	return thread->activity;
}

void recorded_task_rename(struct recorded_task *thread, const char name[16])
{
	if (!thread->id)
		return;
	g_free(thread->name);
	thread->name = g_utf8_make_valid(name, (gssize)strnlen(name, 16));
}

void recorded_task_give_name(struct recorded_task *task, const char *name)
{
	if (!task->id || g_strcmp0(task->given_name, name) == 0)
		return;
	g_free(task->given_name);
	task->given_name = g_strdup(name);
}

void recorded_task_set_child(struct recorded_task *process, bool is_child)
{
	if (process->id)
		process->is_child = is_child;
}

void recorded_task_set_termination(struct recorded_task *process, struct termination termination)
{
	if (process->id)
		process->termination = termination;
}

void recorded_task_set_resident(struct recorded_task *process, int64_t bytes, int64_t run_ns)
{
	if (process->id)
		holding_change(&process->resident, bytes - process->resident.bytes, run_ns);
}

void recorded_task_fold(struct recorded_task *process, struct recorded_task *into_thread)
{
	if (process->id)
		process->folded_into = into_thread;
}
