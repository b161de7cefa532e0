#include "capture/interpreter_events.h"

#include "profile/imports.h"

#define MAX_IMPORT_DEPTH 1000
/* Each interpreter has its own count, so a larger step means that another one has run. */
#define MAX_COLLECTIONS_PER_STEP 100000

static void note_pause(struct tally *tally, double seconds)
{
	tally->figures.of[GC_MAX_PAUSE_SEC] = MAX(tally->figures.of[GC_MAX_PAUSE_SEC], seconds);
}

void collector_add_tick(struct image *image, const struct event *tick, struct tally *tally,
			bool in_trap)
{
	struct collector_state *state = &image->collector;
	if (!(tick->flags & FLAG_HOLDS_GIL))
		return;
	/* The count rises as a collection ends, which is after the last tick that saw it run. */
	uint64_t finished = state->seen ? tick->tick.collections - state->collections : 0;
	struct tally *finisher = state->running ? state->running : tally;
	state->seen = true;
	state->collections = tick->tick.collections;
	if (finished || !(tick->flags & FLAG_COLLECTING))
		state->running = NULL;
	if (image->config.gc_window)
		return;
	if (finished <= MAX_COLLECTIONS_PER_STEP)
		finisher->figures.of[GC_COUNT] += (double)finished;
	if (!(tick->flags & FLAG_COLLECTING))
		return;

	if (!state->running)
		state->began_ns = tick->time_ns - tick->tick.period_ns;
	state->running = tally;
	note_pause(tally, (double)(int64_t)(tick->time_ns - state->began_ns) / NS_PER_SEC);
	if (!in_trap)
		tally->figures.of[GC_SEC] += (double)tick->tick.period_ns / NS_PER_SEC;
}

void collector_add_collection(const struct event *event, struct tally *tally)
{
	tally->figures.of[GC_SEC] += (double)event->collection.cpu_ns / NS_PER_SEC;
	tally->figures.of[GC_COUNT] += 1;
	note_pause(tally, (double)event->collection.pause_ns / NS_PER_SEC);
}

void importer_add_event(struct image *image, const struct event *event)
{
	struct image_thread *thread = image_thread(image, event->tid);
	/* By a clock that stands still in our own traps. */
	int64_t time_ns = (int64_t)event->time_ns - thread->trap_ns;
	GQueue *open = &thread->open_imports;

	if (event->kind == EVENT_IMPORT_START) {
		if (open->length >= MAX_IMPORT_DEPTH)
			g_free(g_queue_pop_head(open));
		struct open_import *import = g_new0(struct open_import, 1);
		import->began_ns = time_ns;
		memcpy(import->name, event + 1, MAX_MODULE_NAME_BYTES - 1);
		g_queue_push_tail(open, import);
		return;
	}
	g_autofree struct open_import *import = g_queue_pop_tail(open);
	if (!import)
		return; /* it began before we came */
	int64_t total_ns = MAX(time_ns - import->began_ns, 0);
	struct open_import *outer = g_queue_peek_tail(open);
	if (outer)
		outer->nested_ns += total_ns;
	g_autofree char *name = g_utf8_make_valid(import->name, -1);
	imports_add(image->recording->probed_imports, name, (double)total_ns / NS_PER_SEC,
		    (double)(total_ns - import->nested_ns) / NS_PER_SEC);
}
