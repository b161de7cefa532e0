#include "capture/sources/event_loops.h"

#include <sys/syscall.h>

#define MAX_LEARNED_LINES 64
#define IMPORT_CHECK_PAUSE_NS (2 * NS_PER_MS)

#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif

enum landmark {
	NO_LANDMARK,
	RUNS_A_CALLBACK,
	RUNS_AN_ITERATION,
	MAY_RUN_UVLOOP,
	LEAVES_THE_LOOP,
};

static const struct {
	const char *file, *function;
	enum landmark landmark;
} landmarks[] = {
	{ "asyncio/events.py", "_run", RUNS_A_CALLBACK },
	{ NULL, "_run_once", RUNS_AN_ITERATION }, /* nest_asyncio has its own */
	{ "asyncio/runners.py", "run", MAY_RUN_UVLOOP },
	{ "uvloop/__init__.py", "run", MAY_RUN_UVLOOP },
	/* A forked child keeps the frames of the callback that made it. */
	{ "multiprocessing/process.py", "_bootstrap", LEAVES_THE_LOOP },
	{ "billiard/process.py", "_bootstrap", LEAVES_THE_LOOP },
	/* A notebook's kernel runs each cell as a callback, and means to. */
	{ "IPython/core/interactiveshell.py", "run_code", LEAVES_THE_LOOP },
};

/* These outlast a recording, and so are kept by name. */
struct learned_lines {
	guint count;
	struct {
		char *path;
		uint32_t line;
	} of[MAX_LEARNED_LINES];
};

static void learned_lines_clear(void *state)
{
	struct learned_lines *learned = state;
	for (guint i = 0; i < learned->count; i++)
		g_free(learned->of[i].path);
}

static struct learned_lines *learned_lines_of(struct context *context)
{
	static const struct state_type type = { sizeof(struct learned_lines), learned_lines_clear,
						0 };
	return states_get(&context->states, &type);
}

/* From stacks to struct loop_place. */
static GHashTable *known_places(struct context *context)
{
	static const struct state_type type = { sizeof(GHashTable *), state_clear_table,
						AT_ROTATION };
	GHashTable **places = states_get(&context->states, &type);
	if (!*places)
		*places = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return *places;
}

static enum landmark landmark_of(const struct learned_lines *learned,
				 const struct location *location)
{
	for (size_t i = 0; i < G_N_ELEMENTS(landmarks); i++)
		if (function_is(location->function, landmarks[i].file, landmarks[i].function))
			return landmarks[i].landmark;
	for (guint i = 0; i < learned->count; i++)
		if (learned->of[i].line == location->line &&
		    strcmp(learned->of[i].path, location->function->file->path) == 0)
			return MAY_RUN_UVLOOP;
	return NO_LANDMARK;
}

/* Whether what such a frame has called makes a loop, closes one, or is one that has frames. */
static bool manages_a_loop(const struct function *function)
{
	return function_is(function, NULL, "run_until_complete") ||
	       function_is(function, NULL, "run_forever") ||
	       function_is(function, "asyncio/runners.py", NULL) ||
	       function_is(function, "asyncio/events.py", NULL) ||
	       (function_is(function, "uvloop/__init__.py", NULL) &&
		!function_is(function, NULL, "wrapper"));
}

static struct loop_place find_place(struct context *context, const struct recorded_stack *stack)
{
	const struct learned_lines *learned = learned_lines_of(context);
	for (guint i = 0; i < stack->depth; i++) {
		enum landmark landmark = landmark_of(learned, stack->locations[i]);
		if (landmark == NO_LANDMARK)
			continue;
		if (landmark == RUNS_AN_ITERATION || (landmark == MAY_RUN_UVLOOP && i == 0))
			return (struct loop_place){ IN_LOOP, 0 };
		if (landmark == LEAVES_THE_LOOP ||
		    (landmark == MAY_RUN_UVLOOP &&
		     manages_a_loop(stack->locations[i - 1]->function)))
			break;
		/* A callback in C has no frame of its own to blame. */
		return (struct loop_place){ IN_CALLBACK, stack->depth - MAX(i, 1) };
	}
	return (struct loop_place){ NO_LOOP, 0 };
}

struct loop_place event_loops_place(struct context *context, const struct recorded_stack *stack)
{
	GHashTable *places = known_places(context);
	const struct loop_place *known = g_hash_table_lookup(places, stack);
	if (known)
		return *known;
	struct loop_place place = find_place(context, stack);
	g_hash_table_insert(places, (void *)stack, g_memdup2(&place, sizeof(place)));
	return place;
}

bool event_loops_poll_in(long system_call)
{
#ifdef SYS_epoll_wait
	if (system_call == SYS_epoll_wait)
		return true;
#endif
	return system_call == SYS_epoll_pwait || system_call == SYS_epoll_pwait2;
}

/* A loop may start just after its import, so our list of libraries would be too stale. */
bool event_loops_may_be_frameless(struct process *process)
{
	struct uvloop_search {
		struct import_watch watch;
		int64_t next_ns;
		bool is_found;
	};
	static const struct state_type type = { .size = sizeof(struct uvloop_search) };
	static const char *const names[] = { "uvloop", NULL };
	struct uvloop_search *search = states_get(&process->states, &type);
	int64_t time_ns = context_now_ns(process->context);
	if (search->is_found || time_ns < search->next_ns)
		return search->is_found;
	SCOPED_FD int memory_fd = process_open_memory(process);
	struct object_reader reader = process_object_reader(process, memory_fd);
	search->is_found = object_new_imports(&reader, &search->watch, names);
	search->next_ns = time_ns + IMPORT_CHECK_PAUSE_NS;
	return search->is_found;
}

void event_loops_learn(struct process *process, const struct recorded_stack *polling)
{
	struct context *context = process->context;
	struct learned_lines *learned = learned_lines_of(context);
	const struct location *top = polling->depth ? polling->locations[0] : NULL;
	if (!top || learned->count == MAX_LEARNED_LINES ||
	    event_loops_place(context, polling).kind != NO_LOOP ||
	    function_is(top->function, "/selectors.py", NULL) ||
	    !event_loops_may_be_frameless(process))
		return;
	learned->of[learned->count].path = g_strdup(top->function->file->path);
	learned->of[learned->count++].line = top->line;
	g_hash_table_remove_all(known_places(context));
}
