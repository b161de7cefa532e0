#include "recording/summary/roles.h"

#define MAX_STACKS_LOOKED_AT 1000

/*
 * A fork keeps its parent's frames, so in a stack the innermost of these counts. Among stacks the
 * one that comes first here does, so workers are listed before what starts them.
 */
static const struct mark {
	const char *file, *function;
	const char *role; /* NULL for the name that multiprocessing gives it */
} marks[] = {
	{ "/multiprocessing/pool.py", "worker", "pool worker" },
	{ "/process_executor.py", "_process_worker", "pool worker" },
	{ "/concurrent/futures/process.py", "_process_worker", "pool worker" },
	{ "/resource_tracker.py", "main", "resource tracker" },
	{ "/multiprocessing/managers.py", "_run_server", "manager" },
	{ "/billiard/pool.py", "workloop", "celery worker" },
	{ "/gunicorn/workers/base.py", "init_process", "gunicorn worker" },
	{ "/uvicorn/_subprocess.py", "subprocess_started", "uvicorn worker" },
	{ "/xdist/remote.py", "pytest_runtestloop", "xdist worker" },
	{ "/torch/utils/data/_utils/worker.py", "_worker_loop", "data loader" },
	{ "/multiprocessing/process.py", "_bootstrap", NULL },
	{ "/multiprocessing/forkserver.py", "main", "fork server" },
	{ "/gunicorn/arbiter.py", "run", "gunicorn master" },
	{ "/uvicorn/supervisors/", "run", "uvicorn supervisor" },
};

/* `plain` gathers the functions that are known to be no mark. */
static const struct mark *innermost_mark(const struct recorded_stack *stack, GHashTable *plain)
{
	for (guint i = 0; i < stack->depth; i++) {
		struct function *function = stack->locations[i]->function;
		if (g_hash_table_contains(plain, function))
			continue;
		for (const struct mark *mark = marks; mark < marks + G_N_ELEMENTS(marks); mark++)
			if (function_is(function, mark->file, mark->function))
				return mark;
		g_hash_table_add(plain, function);
	}
	return NULL;
}

static const char *role_of(const struct recorded_task *process, const struct mark *mark)
{
	if (mark && mark->role)
		return mark->role;
	if (process->given_name)
		return process->given_name;
	return process->is_child || mark ? ROLE_CHILD : ROLE_MAIN;
}

const char **roles_of(const struct recorded_sums *sums)
{
	const GPtrArray *processes = sums->tasks->processes;
	g_autofree const struct mark **found = g_new0(const struct mark *, processes->len);
	g_autofree unsigned *looks = g_new0(unsigned, processes->len);
	g_autoptr(GHashTable) plain = g_hash_table_new(NULL, NULL);
	/* From the last, as a process comes to its role only once it has started. */
	for (guint i = sums->tallies->len; i-- > 0;) {
		const struct tally *tally = sums->tallies->pdata[i];
		const struct recorded_task *process = tally->thread->process;
		if (tally->thread->id != process->id || tally->figures.of[INFERRED_SEC] > 0 ||
		    looks[process->index]++ >= MAX_STACKS_LOOKED_AT)
			continue;
		const struct mark *mark = innermost_mark(tally->stack, plain);
		if (mark && (!found[process->index] || mark < found[process->index]))
			found[process->index] = mark;
	}
	const char **roles = g_new0(const char *, processes->len);
	for (guint i = 0; i < processes->len; i++) {
		const struct recorded_task *process = processes->pdata[i];
		roles[i] = process->id ? role_of(process, found[i]) : NULL;
	}
	return roles;
}
