#include "capture/events.h"

#include "capture/sources/sources.h"
#include "capture/sources/stacks.h"

static void on_code_part(struct processes *processes, const void *record)
{
	const struct code_part *part = record;
	struct process *process = processes_find(processes, part->process);
	if (process && process->runs_python)
		stacks_add_code(process, part);
}

/* BPF gives no id to a process that it does not follow. */
static struct process *add_newcomer(struct processes *processes, const struct event *event)
{
	return event->process ? processes_add(processes, event->process, (pid_t)event->birth.pid)
			      : NULL;
}

static void on_fork(struct processes *processes, const void *record)
{
	const struct event *event = record;
	struct process *child = add_newcomer(processes, event);
	if (child)
		processes_fork(processes, child, processes_find(processes, event->birth.previous),
			       (int64_t)event->time_ns);
}

static void on_exec(struct processes *processes, const void *record)
{
	const struct event *event = record;
	processes_end_by_exec(processes, processes_find(processes, event->birth.previous),
			      (int64_t)event->time_ns);
	add_newcomer(processes, event);
}

/* The tracer passes it on to the agent. */
static void on_new_program(struct processes *processes, const void *record)
{
}

static void on_end(struct processes *processes, const void *record)
{
	const struct event *event = record;
	struct process *process = processes_find(processes, event->process);
	enum termination_kind if_killed =
		event->exit.is_oom_victim ? TERMINATED_BY_OOM : TERMINATED_BY_SIGNAL;
	if (process && !process->ended_ns)
		process_set_termination(process,
					termination_of_status((int)event->exit.status, if_killed));
	processes_end(processes, process, (int64_t)event->time_ns, ENDING_AT_EXIT);
}

/* Returns the event's process with its clock set, or NULL unless it runs Python. */
static struct process *enter(const struct processes *processes, const struct event *event)
{
	struct process *process = processes_find(processes, event->process);
	if (!process || !process->runs_python)
		return NULL;
	if (event->kind != EVENT_WAIT_SO_FAR)
		process_set_clock(process, (int64_t)event->time_ns);
	return process;
}

static void on_thread(struct processes *processes, const void *record)
{
	const struct event *event = record;
	struct process *process = enter(processes, event);
	if (process)
		process_name_thread(process, event->tid, event->thread.name);
	if (process && event->kind == EVENT_THREAD_END)
		process_end_thread(process, event->tid, process->clock_ns);
}

static void on_finalizing(struct processes *processes, const void *record)
{
	const struct event *event = record;
	struct process *process = enter(processes, event);
	if (process)
		processes_finalize(processes, process, event->tid);
}

/* Every other kind is in the table of the source that measures it. */
static void (*const life_cycle[EVENT_KINDS])(struct processes *processes, const void *record) = {
	[EVENT_CODE_PART] = on_code_part,
	[EVENT_FORK] = on_fork,
	[EVENT_EXEC] = on_exec,
	[EVENT_NEW_PROGRAM] = on_new_program,
	[EVENT_EXIT] = on_end,
	[EVENT_THREAD_NAME] = on_thread,
	[EVENT_THREAD_END] = on_thread,
	[EVENT_FINALIZING] = on_finalizing,
};

/* BPF holds these back while an interpreter shuts down. Another thread's may only be late. */
static bool shows_new_start(const struct process *process, const struct event *event)
{
	return process->finalized_ns && !process->ended_ns &&
	       event->tid == process->finalizing_tid && EVENT_IS_OF_MEMORY(event->kind);
}

void events_handle(struct processes *processes, const void *record)
{
	const struct event *event = record;
	if (life_cycle[event->kind]) {
		life_cycle[event->kind](processes, record);
		return;
	}
	struct process *process = enter(processes, event);
	if (!process)
		return;
	if (shows_new_start(process, event))
		processes_start_again(processes, process);
	sources_handler(event->kind)(process, event);
}

bool events_are_handled(enum event_kind kind)
{
	return life_cycle[kind] || sources_handler(kind);
}
