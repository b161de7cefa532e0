/* Finds a thread's state, and the frame that it is running. */
#ifndef SCALENE_WALK_THREADS_H
#define SCALENE_WALK_THREADS_H

#include "walk_base.h"

#define MAX_THREAD_STATES 16384
#define STATUS_BOUND_GILSTATE (1U << 3)
#define STATUS_ACTIVE (1U << 4)
/* Python's recursion limit keeps a thread's C stack within this, and threads' stacks are larger. */
#define MAX_NESTING_BYTES (1 << 20)

/* Whether the state in walk->object is this thread's. */
WALK_INLINE int walk_owns_tstate(struct walk *walk)
{
	const struct py_layout *py = &walk->py;
	walk->cframe = py->tstate_cframe ? FIELD64(walk->object, py->tstate_cframe) : 0;
	/* A sub-interpreter's state keeps the id of the thread that made it, whichever runs it. */
	if (walk->outer.cframe)
		return walk->outer.cframe - walk->cframe < MAX_NESTING_BYTES;
	return walk->thread_pointer - FIELD64(walk->object, (__u8)py->tstate_thread_id) <=
	       py->thread_id_slack;
}

/*
 * Accepts walk->tstate if it is this thread's and is running code; sets the top frame. The fields
 * lie within 256 bytes, so one read has them all.
 */
WALK_FUNCTION int walk_accept_tstate(struct walk *walk)
{
	if (!walk || !walk->tstate)
		return 0;
	const struct py_layout *py = &walk->py;
	__u8 last_at = (__u8)(py->tstate_bytes - 8);
	__u8 frame_at = (__u8)py->tstate_frame;
	if (walk_read(walk, walk->object, last_at + 8, walk->tstate) || !walk_owns_tstate(walk))
		return 0;

	/*
	 * With subinterpreters a thread has several states, and this bit picks one. In 3.12 that
	 * one may have another thread's id, so an outer state is taken, and leads to it.
	 */
	walk->status = FIELD32(walk->object, (__u8)py->tstate_status);
	if (py->tstate_status && !(walk->status & STATUS_BOUND_GILSTATE) &&
	    (!py->tstate_cframe || walk->outer.cframe))
		return 0;
	walk->own_interp = FIELD64(walk->object, py->tstate_interp);
	/* Up to 3.11 a thread that has not started carries its parent's id, but has no frame. */
	__u64 frame = FIELD64(walk->object, frame_at);
	if (frame && py->has_cframe)
		frame = walk_word(walk, frame + py->cframe_frame);
	if (frame)
		walk->event.context_version =
			(__u16)FIELD32(walk->object, (__u8)py->tstate_context_version);
	walk->frame = frame;
	return frame != 0;
}

WALK_FUNCTION int walk_next_tstate(struct walk *walk)
{
	if (!walk)
		return WALK_STOP;
	const struct py_layout *py = &walk->py;
	walk->states_tried++;
	if (walk->tstate) {
		walk->tstate = walk_word(walk, walk->tstate + py->tstate_next);
	} else {
		if (!walk->interp || walk->interp == walk->outer.interp)
			return WALK_STOP;
		walk->tstate = walk_word(walk, walk->interp + py->interp_threads);
		walk->interp = walk_word(walk, walk->interp + py->interp_next);
	}
	return walk_accept_tstate(walk) ? WALK_STOP : WALK_CONTINUE;
}
WALK_LOOP(walk_next_tstate)

/* Searches every interpreter for this thread's state. On success walk->frame is nonzero. */
WALK_INLINE void walk_search_tstate(struct walk *walk)
{
	walk->frame = 0;
	walk->tstate = 0;
	walk->states_tried = 0;
	walk->interp = walk_word(walk, walk->py.runtime + walk->py.runtime_interpreters);
	walk_next_tstate_loop(walk, MAX_THREAD_STATES);
}

/*
 * Follows walk_accept_tstate() or a search. A state keeps its frames while its thread is in a
 * sub-interpreter, and this moves walk->frame there. Up to 3.11 it also makes up the status.
 */
WALK_INLINE void walk_find_running_state(struct walk *walk)
{
	const struct py_layout *py = &walk->py;
	if (!walk->frame || (py->tstate_status && walk->status & STATUS_BOUND_GILSTATE))
		return;
	__u64 with_gil = py->tstate_status ? 0 : walk_word(walk, py->runtime + py->runtime_current);
	walk->status = with_gil == walk->tstate ? STATUS_ACTIVE : 0;
	if (walk->status)
		return;
	/* With no status to go by, only newer interpreters are searched. They come first. */
	__u64 own_interp = walk->own_interp;
	__u64 last_interp = py->tstate_status ? 0 : own_interp;
	walk->interp = walk_word(walk, py->runtime + py->runtime_interpreters);
	if (walk->interp == last_interp)
		return;

	__u64 tstate = walk->tstate;
	__u64 frame = walk->frame;
	walk->outer.interp = last_interp;
	walk->outer.cframe = walk->cframe;
	walk->tstate = walk->frame = 0;
	walk_next_tstate_loop(walk, MAX_THREAD_STATES);
	if (!walk->frame) {
		walk->frame = frame;
		walk->own_interp = own_interp;
		walk->status = 0;
	} else if (!py->tstate_status) {
		walk->status = with_gil == walk->tstate ? STATUS_ACTIVE : 0;
	}
	walk->tstate = tstate;
	walk->outer.interp = walk->outer.cframe = 0;
}

WALK_INLINE int walk_holds_gil(const struct walk *walk)
{
	return (walk->status & STATUS_ACTIVE) != 0;
}

#endif
