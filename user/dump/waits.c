#include "dump/waits.h"

#include "cpython/frame_values.h"
#include "cpython/locks.h"
#include "dump/lock_names.h"

/* How many of a thread's frames are searched for a lock's name. */
#define NAMING_FRAMES 4

/* A lock that some thread waits for, or has entered by `with`. */
struct sighting {
	struct dump_lock *lock;
	struct lock_state state;
	struct dump_thread *entrant;
	const char *entered_in;
	bool has_other_entrants;
};

struct survey {
	struct look *look;
	const struct object_reader *reader;
	GHashTable *sightings;              /* by the lock's address */
	GHashTable *by_pthread, *by_object; /* struct dump_thread */
	GHashTable *states; /* by pthread, as they were after every lock had been read */
};

/* Before 3.11 a function's name lacks its class. */
static bool is_threading_method(const struct dump_frame *frame, const char *name)
{
	const char *dot = strrchr(frame->function, '.');
	return strcmp(dot ? dot + 1 : frame->function, name) == 0 &&
	       g_str_has_suffix(frame->file, "/threading.py");
}

static uint64_t variable(const struct survey *survey, const struct dump_frame *frame,
			 const char *name)
{
	g_autoptr(GArray) variables = frame_variables(survey->reader, frame->address);
	return object_find_item(survey->reader, variables, name);
}

/* The lock that this frame has let go of, if it is in Condition.wait(). */
static uint64_t lock_given_up(const struct survey *survey, const struct dump_frame *frame)
{
	return is_threading_method(frame, "wait")
		       ? object_attribute(survey->reader, variable(survey, frame, "self"), "_lock")
		       : 0;
}

/* `from` is the frame that uses it. Returns NULL if it has ceased to be a lock. */
static struct sighting *sight(struct survey *survey, uint64_t address,
			      const struct dump_stack *stack, guint from)
{
	struct sighting *sighting =
		g_hash_table_lookup(survey->sightings, GSIZE_TO_POINTER(address));
	struct lock_state state;
	if (!sighting) {
		if (!lock_read(survey->reader, address, &state))
			return NULL;
		sighting = g_new0(struct sighting, 1);
		sighting->state = state;
		sighting->lock = dump_add_lock(survey->look->process, address);
		sighting->lock->is_reentrant = state.is_reentrant;
		g_hash_table_insert(survey->sightings, GSIZE_TO_POINTER(address), sighting);
	}
	for (guint i = from;
	     !sighting->lock->name && i < MIN(stack->frames->len, from + NAMING_FRAMES); i++) {
		const struct dump_frame *frame = dump_frame_at(stack, i);
		/* Every Condition calls its lock by the same name. */
		if (g_str_has_suffix(frame->file, "/threading.py") || look_is_spent(survey->look))
			continue;
		g_autofree char *name = lock_name_in(survey->reader, frame->address, address);
		sighting->lock->name = dump_keep(survey->look->process, name);
	}
	return sighting;
}

/* A thread that has run on may have put another function's frame at that address. */
static bool is_still_there(const struct survey *survey, const struct dump_frame *frame)
{
	struct remote_walk *remote = survey->look->remote;
	return remote_walk_frames(remote, &frame->address, 1)->depth &&
	       FRAME_CODE_ID(remote->walk.frames[0]) == FRAME_CODE_ID(frame->word);
}

static void find_entered_locks(struct survey *survey, struct dump_thread *thread)
{
	uint64_t given_up = 0;
	for (guint i = 0; i < thread->stack.frames->len && !look_is_spent(survey->look); i++) {
		const struct dump_frame *frame = dump_frame_at(&thread->stack, i);
		given_up = given_up ? given_up : lock_given_up(survey, frame);
		g_autoptr(GArray) managers = frame_context_managers(survey->reader, frame->address,
								    FRAME_INDEX(frame->word));
		if (managers->len && !is_still_there(survey, frame))
			continue;
		for (guint k = 0; k < managers->len; k++) {
			uint64_t lock =
				lock_behind(survey->reader, g_array_index(managers, uint64_t, k));
			struct sighting *sighting = lock && lock != given_up
							    ? sight(survey, lock, &thread->stack, i)
							    : NULL;
			if (!sighting)
				continue;
			sighting->has_other_entrants |=
				sighting->entrant && sighting->entrant != thread;
			sighting->entrant = thread;
			sighting->entered_in = frame->function;
		}
	}
}

/* Up to 3.12, join() waits one call further in. */
static const struct dump_frame *joining_frame(const struct dump_stack *stack)
{
	guint at = is_threading_method(dump_frame_at(stack, 0), "_wait_for_tstate_lock");
	return at < stack->frames->len && is_threading_method(dump_frame_at(stack, at), "join")
		       ? dump_frame_at(stack, at)
		       : NULL;
}

static void find_wait(struct survey *survey, struct dump_thread *thread)
{
	const struct object_reader *reader = survey->reader;
	struct dump_wait *wait = &thread->wait;
	uint64_t futex = thread_state_futex(&thread->state, &wait->has_timeout);
	if (!futex || thread->gil == GIL_WANTS || !thread->stack.frames->len)
		return;
	const struct dump_frame *joining = joining_frame(&thread->stack);
	if (joining) {
		wait->joined = g_hash_table_lookup(
			survey->by_object, GSIZE_TO_POINTER(variable(survey, joining, "self")));
		wait->has_timeout |=
			!object_is(reader, variable(survey, joining, "timeout"), "NoneType");
		wait->kind = wait->joined ? WAIT_JOIN : WAIT_UNKNOWN;
		return;
	}
	uint64_t lock = lock_at_futex(reader, futex, thread->state.sp);
	uint64_t given_up = lock_given_up(survey, dump_frame_at(&thread->stack, 0));
	if (lock && given_up && lock != given_up) {
		wait->kind = WAIT_CONDITION;
		return;
	}
	const struct sighting *sighting = lock ? sight(survey, lock, &thread->stack, 0) : NULL;
	if (sighting) {
		wait->kind = WAIT_LOCK;
		wait->lock = sighting->lock;
	}
}

static void settle_holder(const struct survey *survey, const struct sighting *sighting)
{
	struct dump_lock *lock = sighting->lock;
	if (!sighting->state.is_locked)
		return;
	if (lock->is_reentrant) {
		void *owner = GSIZE_TO_POINTER(sighting->state.owner);
		struct lock_state now;
		lock->holder = g_hash_table_lookup(survey->by_pthread, owner);
		/* It may have let go of the lock, and then ended, since the lock was read. */
		lock->is_abandoned = !lock->holder &&
				     lock_read(survey->reader, lock->address, &now) &&
				     now.owner == sighting->state.owner &&
				     !g_hash_table_contains(survey->states, owner);
	} else if (!sighting->has_other_entrants) {
		/* Were there two, one of them has released it by hand. */
		lock->holder = sighting->entrant;
	}
	if (!lock->holder)
		return;
	lock->taken_in = lock->holder == sighting->entrant ? sighting->entered_in : NULL;
	g_ptr_array_add(lock->holder->held, lock);
}

void waits_read(struct look *look)
{
	const struct dump_process *process = look->process;
	g_autoptr(GHashTable) sightings = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GHashTable) by_pthread = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) by_object = g_hash_table_new(NULL, NULL);
	struct survey survey = { look, &look->reader, sightings, by_pthread, by_object, NULL };
	for (guint i = 0; i < process->threads->len; i++) {
		struct dump_thread *thread = process->threads->pdata[i];
		if (thread->pthread)
			g_hash_table_insert(by_pthread, GSIZE_TO_POINTER(thread->pthread), thread);
		if (thread->object)
			g_hash_table_insert(by_object, GSIZE_TO_POINTER(thread->object), thread);
	}
	for (guint i = 0; i < process->threads->len; i++)
		find_entered_locks(&survey, process->threads->pdata[i]);
	for (guint i = 0; i < process->threads->len && !look_is_spent(look); i++)
		find_wait(&survey, process->threads->pdata[i]);
	g_autoptr(GHashTable) states = remote_walk_thread_states(look->remote);
	survey.states = states;
	for (guint i = 0; i < process->locks->len; i++) {
		const struct dump_lock *lock = process->locks->pdata[i];
		settle_holder(&survey,
			      g_hash_table_lookup(sightings, GSIZE_TO_POINTER(lock->address)));
	}
}
