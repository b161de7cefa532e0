#include "capture/program_end.h"

static GHashTable *watched_pids(struct context *context)
{
	static const struct state_type type = { sizeof(GHashTable *), state_clear_table, 0 };
	GHashTable **pids = states_get(&context->states, &type);
	if (!*pids)
		*pids = g_hash_table_new(NULL, NULL);
	return *pids;
}

static struct termination *worst_of(struct context *context)
{
	static const struct state_type type = { sizeof(struct termination), NULL, AT_ROTATION };
	return states_get(&context->states, &type);
}

void program_end_watch(struct context *context, pid_t pid)
{
	g_hash_table_add(watched_pids(context), GINT_TO_POINTER(pid));
}

void program_end_note(const struct process *process)
{
	struct context *context = process->context;
	if (!g_hash_table_contains(watched_pids(context), GINT_TO_POINTER(process->pid)))
		return;
	*worst_of(context) = termination_worse(*worst_of(context), process->termination);
	/* Its PID may be given out again. */
	if (process->termination.kind > TERMINATED_UNSEEN)
		g_hash_table_remove(watched_pids(context), GINT_TO_POINTER(process->pid));
}

struct termination program_end_of(struct context *context)
{
	return *worst_of(context);
}
