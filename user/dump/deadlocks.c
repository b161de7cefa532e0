#include "dump/deadlocks.h"

#include "cpython/frame_values.h"
#include "dump/lock_names.h"

static struct dump_thread *next_in_chain(const struct dump_thread *thread)
{
	return thread->wait.has_timeout ? NULL : dump_blocker(thread);
}

/* Returns the cycles. `stuck` gains each thread that is in one, or waits for one. */
static GPtrArray *find_cycles(const GPtrArray *threads, GHashTable *stuck)
{
	GPtrArray *cycles = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < threads->len; i++) {
		g_autoptr(GPtrArray) chain = g_ptr_array_new();
		struct dump_thread *thread = threads->pdata[i];
		for (; thread && g_hash_table_add(seen, thread); thread = next_in_chain(thread))
			g_ptr_array_add(chain, thread);
		guint start = 0;
		bool is_cycle = g_ptr_array_find(chain, thread, &start);
		if (is_cycle || g_hash_table_contains(stuck, thread))
			for (guint k = 0; k < chain->len; k++)
				g_hash_table_add(stuck, chain->pdata[k]);
		if (is_cycle)
			g_ptr_array_add(cycles,
					g_ptr_array_ref(g_ptr_array_remove_range(chain, 0, start)));
	}
	return cycles;
}

static bool mentions_release(const struct look *look, const struct dump_thread *thread)
{
	for (guint i = 0; i < thread->stack.frames->len; i++)
		if (frame_mentions(&look->reader, dump_frame_at(&thread->stack, i)->address,
				   "release"))
			return true;
	return false;
}

/* A frame whose code calls release() on something. */
struct releasing_frame {
	const struct dump_thread *thread;
	uint64_t address;
	bool also_acquires;
};

/* The signs that a thread which is not stuck could release a lock. */
struct releasers {
	GHashTable *by_method; /* a lock's address -> a thread that has its release method */
	GArray *frames;        /* struct releasing_frame */
};

static struct releasers find_releasers(struct look *look, GHashTable *stuck)
{
	const struct object_reader *reader = &look->reader;
	struct releasers found = { g_hash_table_new(NULL, NULL),
				   g_array_new(FALSE, FALSE, sizeof(struct releasing_frame)) };
	g_autoptr(GHashTable) locks = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) harmless_code = g_hash_table_new(NULL, NULL);
	FOR_EACH_VALUE (struct dump_thread, thread, stuck)
		if (thread->wait.lock)
			g_hash_table_add(locks, GSIZE_TO_POINTER(thread->wait.lock->address));
	for (guint i = 0; i < look->process->threads->len; i++) {
		struct dump_thread *thread = look->process->threads->pdata[i];
		guint depth = g_hash_table_contains(stuck, thread) ? 0 : thread->stack.frames->len;
		for (guint k = 0; k < depth && !look_is_spent(look); k++) {
			const struct dump_frame *frame = dump_frame_at(&thread->stack, k);
			g_autoptr(GArray) in_hand =
				lock_releases_in(reader, frame->address, locks, seen);
			for (guint n = 0; n < in_hand->len; n++)
				g_hash_table_insert(
					found.by_method,
					GSIZE_TO_POINTER(g_array_index(in_hand, uint64_t, n)),
					thread);
			void *code = GSIZE_TO_POINTER(FRAME_CODE_ID(frame->word));
			if (g_hash_table_contains(harmless_code, code))
				continue;
			if (frame_mentions(reader, frame->address, "release")) {
				struct releasing_frame releasing = {
					thread, frame->address,
					frame_mentions(reader, frame->address, "acquire")
				};
				g_array_append_val(found.frames, releasing);
			} else if (thread->was_still) {
				g_hash_table_add(harmless_code, code);
			}
		}
	}
	return found;
}

static const struct dump_thread *releaser_of(struct look *look, const struct releasers *releasers,
					     const struct dump_lock *lock)
{
	const struct dump_thread *thread =
		g_hash_table_lookup(releasers->by_method, GSIZE_TO_POINTER(lock->address));
	/*
	 * Code that both acquires and releases a lock only gives back what it took. It may have
	 * taken this one, though, if the holder has let go of it by hand inside its `with`.
	 */
	bool holder_may_have_let_go = mentions_release(look, lock->holder);
	for (guint i = 0; !thread && i < releasers->frames->len && !look_is_spent(look); i++) {
		const struct releasing_frame *frame =
			&g_array_index(releasers->frames, struct releasing_frame, i);
		if (frame->also_acquires && !holder_may_have_let_go)
			continue;
		g_autofree char *name = lock_name_in(&look->reader, frame->address, lock->address);
		thread = name ? frame->thread : NULL;
	}
	return thread;
}

/* Any thread may release a plain Lock. Returns whether there is a sign of that, with a note. */
static bool may_be_freed(struct look *look, const struct releasers *releasers,
			 const struct dump_thread *waiter)
{
	const struct dump_lock *lock = waiter->wait.lock;
	if (!lock || lock->is_reentrant)
		return false;
	/* To acquire a lock again is a way to wait for a signal, and to undo a release by hand. */
	if (lock->holder == waiter &&
	    frame_mentions(&look->reader, dump_frame_at(&waiter->stack, 0)->address, "acquire")) {
		dump_note(
			look->process,
			"Thread %d acquires a lock inside its own `with` of that lock. It is stuck "
			"unless another thread releases the lock.",
			waiter->tid);
		return true;
	}
	const struct dump_thread *other = releaser_of(look, releasers, lock);
	if (other)
		dump_note(
			look->process,
			"Thread %d is in a cycle of waits, but thread %d may release the lock that "
			"it waits for.",
			waiter->tid, other->tid);
	return other;
}

/* Threads were read one by one. If none has run since, all that was read is true at once. */
static bool has_held_still(const struct look *look, const GPtrArray *cycle)
{
	for (guint i = 0; i < cycle->len; i++) {
		const struct dump_thread *thread = cycle->pdata[i];
		if (!thread_state_holds(look->process->pid, thread->tid, &thread->state))
			return false;
	}
	return true;
}

bool deadlocks_find(struct look *look)
{
	g_autoptr(GHashTable) stuck = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) cycles = find_cycles(look->process->threads, stuck);
	if (!cycles->len)
		return true;
	struct releasers releasers = find_releasers(look, stuck);
	bool is_settled = true;
	for (guint i = 0; i < cycles->len && !look_is_spent(look); i++) {
		GPtrArray *cycle = cycles->pdata[i];
		if (!has_held_still(look, cycle)) {
			is_settled = false;
			continue;
		}
		bool has_way_out = false;
		for (guint k = 0; k < cycle->len && !has_way_out; k++)
			has_way_out = may_be_freed(look, &releasers, cycle->pdata[k]);
		if (has_way_out || look_is_spent(look))
			continue;
		/* A thread that could have freed it may have done so, and left, since then. */
		bool is_still = has_held_still(look, cycle);
		is_settled &= is_still;
		if (is_still)
			g_ptr_array_add(look->process->deadlocks, g_ptr_array_ref(cycle));
	}
	g_hash_table_unref(releasers.by_method);
	g_array_unref(releasers.frames);
	if (!is_settled)
		dump_note(look->process,
			  "Some threads seemed to wait in a cycle, but they ran while "
			  "they were read. Dump again to see if they are stuck.");
	return is_settled;
}
