#include "capture/processes.h"

#include "capture/program_end.h"
#include "capture/sources/sources.h"

/* Another thread's last events can follow the exit of its process. */
#define ENDED_PROCESS_LIFE_NS (200 * NS_PER_MS)

struct processes *processes_create(struct context *context)
{
	struct processes *processes = g_new0(struct processes, 1);
	processes->context = context;
	processes->by_id = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)process_destroy);
	return processes;
}

struct processes *processes_create_view(struct context *service, struct method *method)
{
	struct processes view = { .context = service, .method = method, .by_id = service->members };
	return g_memdup2(&view, sizeof(view));
}

void processes_destroy(struct processes *processes)
{
	if (processes->context->is_service) {
		g_free(processes);
		return;
	}
	if (processes->method) {
		processes_end_all(processes, context_now_ns(processes->context));
		processes->method->destroy(processes->method);
	}
	g_hash_table_unref(processes->by_id);
	g_free(processes);
}

bool processes_start_method(struct processes *processes, method_starter start, GError **error)
{
	processes->method = start(processes, error);
	return processes->method;
}

struct process *processes_find(const struct processes *processes, uint32_t id)
{
	return g_hash_table_lookup(processes->by_id, GUINT_TO_POINTER(id));
}

struct process *processes_add(struct processes *processes, uint32_t id, pid_t pid)
{
	struct process *process = processes_find(processes, id);
	if (!process) {
		process = process_create(processes->context, id, pid);
		g_hash_table_insert(processes->by_id, GUINT_TO_POINTER(id), process);
	}
	return process;
}

void processes_begin_python(struct processes *processes, struct process *process,
			    const struct runtime *runtime)
{
	process_set_runtime(process, runtime);
	FOR_EACH_PROCESS(other, processes->by_id)
	if (process_is_alive(other) && process_generations_below(process, other) > 0)
		process_set_child(process);
	processes->method->begin(processes->method, process, context_now_ns(processes->context),
				 BEGINNING_FOUND);
}

void processes_fork(struct processes *processes, struct process *child, struct process *parent,
		    int64_t time_ns)
{
	if (child->runs_python)
		return; /* it was adopted before its event came */
	process_set_parent(child, parent && parent->runs_python ? parent : NULL);
	if (!child->runs_python)
		return;
	process_set_clock(child, time_ns);
	SOURCES_CALL(inherit, child, parent);
	processes->method->begin(processes->method, child, time_ns, BEGINNING_FORKED);
}

void processes_finalize(struct processes *processes, struct process *process, uint32_t tid)
{
	if (!process_is_running(process))
		return;
	processes->method->end(processes->method, process, process->clock_ns, ENDING_AT_EXIT);
	process_set_finalized(process, process->clock_ns, tid);
}

static void bridge_gap(struct process *process)
{
	process_forget(process, AT_GAP);
	SOURCES_CALL(after_gap, process);
}

void processes_start_again(struct processes *processes, struct process *process)
{
	int64_t finalized_ns = process->finalized_ns;
	process_set_finalized(process, 0, 0);
	bridge_gap(process);
	SOURCES_CALL(start_again, process);
	processes->method->begin(processes->method, process, finalized_ns, BEGINNING_AGAIN);
	profile_add_note(process->context->remarks,
			 "An interpreter was finalised and started again. What it freed in between "
			 "was not seen.");
}

void processes_end(struct processes *processes, struct process *process, int64_t time_ns,
		   enum ending why)
{
	if (!process || process->ended_ns)
		return;
	processes->method->end(processes->method, process, time_ns, why);
	process_set_clock(process, time_ns);
	if (why == ENDING_AT_EXIT && process->termination.kind == NOT_TERMINATED)
		process_set_termination(process, (struct termination){ TERMINATED_UNSEEN, 0 });
	program_end_note(process);
	if (process->runs_python) {
		struct context *context = process->context;
		SOURCES_CALL(conclude, process, context->remarks, &context->corrections);
		SOURCES_CALL(end, process);
		processes->last_end_ns = MAX(processes->last_end_ns, time_ns);
	}
	process_end(process);
}

void processes_end_by_exec(struct processes *processes, struct process *process, int64_t time_ns)
{
	bool brief = process && time_ns - process->born_ns < EXEC_DELAY_NS;
	processes_end(processes, process, time_ns, brief ? ENDING_UNUSED : ENDING_RUNNING);
	/* The moment between a fork and its exec is the parent's doing, and no process of its own.
	 */
	struct process *parent = brief ? processes_find(processes, process->parent) : NULL;
	if (parent && process->row)
		recorded_task_fold(process->row,
				   process_thread(parent, (uint32_t)parent->pid)->row);
}

void processes_end_all(struct processes *processes, int64_t time_ns)
{
	struct context *context = processes->context;
	FOR_EACH_PROCESS(process, processes->by_id)
	if (process_is_running(process))
		SOURCES_CALL(take_stock, process, context->remarks, &context->corrections);
	FOR_EACH_PROCESS(process, processes->by_id)
	processes_end(processes, process, time_ns, ENDING_RUNNING);
}

bool processes_is_stale(const struct process *process, int64_t time_ns)
{
	return process->ended_ns && time_ns - process->ended_ns > ENDED_PROCESS_LIFE_NS;
}

static gboolean is_stale(void *id, void *process, void *time_ns)
{
	return processes_is_stale(process, *(int64_t *)time_ns);
}

void processes_remove_stale(struct processes *processes, int64_t time_ns)
{
	g_hash_table_foreach_remove(processes->by_id, is_stale, &time_ns);
	runtime_finder_trim(processes->context->finder);
}

static bool has_started_again(const struct process *process)
{
	SCOPED_FD int memory_fd = process_open_memory(process);
	return process_shows_interpreter_up(process, memory_fd);
}

void processes_tidy(struct processes *processes, int64_t time_ns)
{
	FOR_EACH_PROCESS(process, processes->by_id)
	{
		if (!process_is_alive(process))
			continue;
		process_set_clock(process, time_ns);
		if (!process->finalized_ns)
			SOURCES_CALL(tidy, process);
		else if (has_started_again(process))
			processes_start_again(processes, process);
	}
}

void processes_resume(struct processes *processes, int64_t time_ns)
{
	FOR_EACH_PROCESS(process, processes->by_id)
	{
		if (!process_is_alive(process))
			continue;
		process_set_clock(process, time_ns);
		bridge_gap(process);
	}
}

void processes_conclude(struct processes *processes, int64_t time_ns, struct profile *remarks,
			struct corrections *corrections)
{
	FOR_EACH_PROCESS(process, processes->by_id)
	{
		if (!process_is_alive(process))
			continue;
		process_set_clock(process, time_ns);
		SOURCES_CALL(conclude, process, remarks, corrections);
		if (process_is_running(process))
			SOURCES_CALL(take_stock, process, remarks, corrections);
	}
}

void processes_rotate(struct processes *processes)
{
	FOR_EACH_PROCESS(process, processes->by_id)
	{
		if (process_is_alive(process))
			SOURCES_CALL(hand_on, process);
		process_forget(process, AT_ROTATION);
		if (process->runs_python)
			SOURCES_CALL(carry, process);
	}
}
