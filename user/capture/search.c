#include "capture/search.h"

/* A program is searched ever more rarely as it ages, since it may still load libpython. */
#define MIN_SEARCH_PAUSE_NS (NS_PER_MS / 2)
#define MAX_SEARCH_PAUSE_NS NS_PER_SEC

struct search {
	int64_t next_ns;
	bool is_over;
	char *refusal;
};

static void search_clear(void *search)
{
	g_free(((struct search *)search)->refusal);
}

/* Of each process, and of the capture for its first refusal. */
static const struct state_type search_type = { sizeof(struct search), search_clear, 0 };

static struct search *search_of(struct process *process)
{
	return states_get(&process->states, &search_type);
}

void search_skip(struct process *process)
{
	search_of(process)->is_over = true;
}

static int64_t due_ns(struct process *process)
{
	if (process->runs_python || process->ended_ns || search_of(process)->is_over)
		return INT64_MAX;
	return MAX(search_of(process)->next_ns,
		   process->born_ns + (process->forked ? EXEC_DELAY_NS : 0));
}

static void note_refusal(const char *why, struct profile *profile)
{
	profile_add_note(profile, "A process was not profiled: %s.", why);
}

static void refuse(struct process *process, const char *why)
{
	*search_of(process) = (struct search){ .is_over = true, .refusal = g_strdup(why) };
	note_refusal(why, process->context->remarks);
	struct search *first = states_get(&process->context->states, &search_type);
	if (!first->refusal)
		first->refusal = g_strdup(why);
}

static bool search(struct processes *processes, struct process *process, struct runtime *runtime)
{
	const struct context *context = processes->context;
	int64_t time_ns = context_now_ns(context);
	int64_t age_ns = time_ns - process->born_ns;
	search_of(process)->next_ns =
		time_ns + CLAMP(age_ns / 8, MIN_SEARCH_PAUSE_NS, MAX_SEARCH_PAUSE_NS);

	g_autoptr(GError) why = NULL;
	enum runtime_search result =
		context->host->find_runtime(context->finder, process->pid, false, runtime, &why);
	if (result == RUNTIME_ABSENT || (result == RUNTIME_LOADING && age_ns < LOADER_PATIENCE_NS))
		return false;
	/* What we saw may belong to a later exec, whose event is on its way. */
	if (processes->method->adopt(processes->method, process->pid) != process)
		return false;
	if (result == RUNTIME_REFUSED)
		refuse(process, why->message);
	return result != RUNTIME_REFUSED;
}

struct process *search_step(struct processes *processes, struct runtime *runtime)
{
	int64_t time_ns = context_now_ns(processes->context);
	/* A list, because a search may come upon a new process. */
	g_autoptr(GSList) due = NULL;
	FOR_EACH_PROCESS(process, processes->by_id)
	if (due_ns(process) <= time_ns)
		due = g_slist_prepend(due, process);
	for (const GSList *at = due; at; at = at->next)
		if (due_ns(at->data) <= time_ns && search(processes, at->data, runtime))
			return at->data;
	return NULL;
}

int64_t search_next_ns(const struct processes *processes)
{
	int64_t next_ns = INT64_MAX;
	FOR_EACH_PROCESS(process, processes->by_id)
	next_ns = MIN(next_ns, due_ns(process));
	return next_ns;
}

const char *search_first_refusal(struct context *context)
{
	return ((struct search *)states_get(&context->states, &search_type))->refusal;
}

void search_note_refusals(const struct processes *processes)
{
	FOR_EACH_PROCESS(process, processes->by_id)
	if (!process->ended_ns && search_of(process)->refusal)
		note_refusal(search_of(process)->refusal, processes->context->remarks);
}
