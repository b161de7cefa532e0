/* Imports, as CPython's own probes time them. */
#include "capture/probe_load.h"
#include "capture/sources/source.h"

#define MAX_IMPORT_DEPTH 1000

struct open_import {
	int64_t began_ns, nested_ns;
	char name[MAX_MODULE_NAME_BYTES];
};

static void open_imports_clear(void *queue)
{
	g_queue_clear_full(queue, g_free);
}

/* Of struct open_import, outermost first. */
static GQueue *open_imports(struct thread *thread)
{
	static const struct state_type type = { sizeof(GQueue), open_imports_clear, AT_GAP };
	return states_get(&thread->states, &type);
}

/* By a clock that stands still in our own traps. */
static int64_t own_time_ns(struct thread *thread, const struct event *event)
{
	return (int64_t)event->time_ns - probe_load_of_thread_ns(thread);
}

static void on_start(struct process *process, const struct event *event)
{
	probe_load_add_event(process, GROUP_IMPORTS);
	struct thread *thread = process_thread(process, event->tid);
	GQueue *open = open_imports(thread);
	if (open->length >= MAX_IMPORT_DEPTH)
		g_free(g_queue_pop_head(open));
	struct open_import *import = g_new0(struct open_import, 1);
	import->began_ns = own_time_ns(thread, event);
	memcpy(import->name, event + 1, MAX_MODULE_NAME_BYTES - 1);
	g_queue_push_tail(open, import);
}

static void on_done(struct process *process, const struct event *event)
{
	probe_load_add_event(process, GROUP_IMPORTS);
	struct thread *thread = process_thread(process, event->tid);
	GQueue *open = open_imports(thread);
	g_autofree struct open_import *import = g_queue_pop_tail(open);
	if (!import)
		return; /* it began before we came */
	int64_t total_ns = MAX(own_time_ns(thread, event) - import->began_ns, 0);
	struct open_import *outer = g_queue_peek_tail(open);
	if (outer)
		outer->nested_ns += total_ns;
	g_autofree char *name = g_utf8_make_valid(import->name, -1);
	recording_add_import(process->context->recording, name, (double)total_ns / NS_PER_SEC,
			     (double)(total_ns - import->nested_ns) / NS_PER_SEC);
}

const struct source imports_source = {
	.on = { [EVENT_IMPORT_START] = on_start, [EVENT_IMPORT_DONE] = on_done },
};
