/* Follows a thread's frames, and makes a word of each: its code's id, and its place in that. */
#ifndef SCALENE_WALK_FRAMES_H
#define SCALENE_WALK_FRAMES_H

#include "walk_code.h"
#include "walk_threads.h"

/* A return costs tens of nanoseconds in a kernel that guards against speculation. */
#define FRAMES_PER_CALL 8
#define SIGNATURE_FRAMES 6
#define FIRST_SHIM_OWNER 3 /* frames with this owner or a later one run no Python code */

#define EXTENDED_ARG 144  /* up to 3.10 */
#define EXECUTORS_ITEMS 8 /* in a _PyExecutorArray */

/* In walk_operations.h. Returns whether walk->frame is one that dispatches an operation. */
WALK_FUNCTION int walk_keep_point(struct walk *walk, __u64 code, __u64 code_id);

WALK_INLINE __u8 *walk_frame_data(struct walk *walk)
{
	__u64 at = walk->frame_at;
	KEEP_BOUNDS(at);
	return walk->window + (at & (FRAME_WINDOW_BYTES - 1));
}

/* Reads a frame, and what lies just below it. Returns 0 on success. */
WALK_FUNCTION int walk_move_window(struct walk *walk, __u64 frame, int afresh)
{
	if (!walk)
		return -1;
#ifdef WALK_OWN_MEMORY /* where a read costs only its bytes */
	__u64 before = 0;
#else
	/* Only within its page, which is sure to be readable if the frame is. */
	__u64 before = walk->py.code_adaptive ? frame & (SMALLEST_PAGE_BYTES - 1) : 0;
#endif
	if (afresh && before > FIRST_WINDOW_BYTES)
		before = FIRST_WINDOW_BYTES;
	KEEP_BOUNDS(before);
	before &= FRAME_WINDOW_BYTES - 1;
	walk->window_start = frame - before;
	walk->window_last = walk->frame_at = (__u32)before;
	return walk_read(walk, walk->window, (__u32)before + walk->py.frame_bytes, frame - before)
		       ? -1
		       : 0;
}

/* Makes walk_frame_data() that frame. Returns 0 on success. A walk reads its first `afresh`. */
WALK_INLINE int walk_load_frame(struct walk *walk, __u64 frame, int afresh)
{
	if (afresh || frame - walk->window_start > walk->window_last)
		return walk_move_window(walk, frame, afresh);
	walk->frame_at = (__u32)(frame - walk->window_start);
	return 0;
}

/* Returns the index of the instruction that the frame in hand is at. */
WALK_INLINE __u32 walk_position(struct walk *walk, __u64 code)
{
	const struct py_layout *py = &walk->py;
	__u64 index = 0;

	if (py->code_adaptive) {
		__u64 start = code + py->code_adaptive;
		if (py->frame_tlbc_index) {
			/* Each thread runs its own copy of the bytecode. */
			__u64 copy = FIELD32(walk_frame_data(walk), py->frame_tlbc_index);
			if (copy)
				start = walk_word(walk, walk_word(walk, code + py->code_tlbc) + 8 +
								8 * copy);
		}
		index = (FIELD64(walk_frame_data(walk), py->frame_position) - start) / 2;
	} else {
		index = FIELD32(walk_frame_data(walk), py->frame_position);
		if (!py->lasti_is_index)
			index /= 2;
	}
	return index < FRAME_NOT_STARTED ? (__u32)index : FRAME_NOT_STARTED;
}

WALK_INLINE __u8 walk_byte(struct walk *walk, __u64 address)
{
	__u8 byte = 0;
	return walk_read(walk, &byte, 1, address) ? 0 : byte;
}

/* Returns the opcode that the JIT, a tracer or a debugger has written this instruction over. */
WALK_INLINE __u8 walk_uncover(struct walk *walk, __u64 code, __u64 index, __u8 opcode, __u64 oparg)
{
	const struct py_layout *py = &walk->py;
	if (py->enter_executor && opcode == py->enter_executor) {
		walk->event.flags |= FLAG_MET_EXECUTOR;
		__u64 items = walk_word(walk, code + py->code_executors) + EXECUTORS_ITEMS;
		return walk_byte(walk, walk_word(walk, items + 8 * oparg) + py->executor_opcode);
	}
	if (!py->code_monitoring ||
	    (opcode != py->instrumented_line && opcode != py->instrumented_instruction))
		return opcode;

	__u64 monitoring = walk_word(walk, code + py->code_monitoring);
	if (opcode == py->instrumented_line) {
		/*
		 * Patch releases put the width of an entry first. Before that it was 2, and this
		 * byte was the first entry's opcode: always 0, since no line starts there.
		 */
		__u64 lines = walk_word(walk, monitoring + py->monitoring_lines);
		__u64 width = walk_byte(walk, lines);
		opcode = walk_byte(walk, lines + (width ? 1 + width * index : 2 * index));
	}
	if (opcode == py->instrumented_instruction)
		opcode = walk_byte(walk,
				   walk_word(walk, monitoring + py->monitoring_opcodes) + index);
	return opcode;
}

WALK_FUNCTION int walk_opcode(struct walk *walk, __u64 code, __u32 index)
{
	if (!walk || index == FRAME_NOT_STARTED)
		return 0;
	const struct py_layout *py = &walk->py;
	if (py->code_adaptive) {
		__u8 unit[2] = { 0, 0 };
		walk_read(walk, unit, sizeof(unit),
			  FIELD64(walk_frame_data(walk), py->frame_position));
		return walk_uncover(walk, code, index, unit[0], unit[1]);
	}
	__u8 opcode = 0;
	/* Here a wide instruction leaves the position on its first prefix. */
	__u64 at = FIELD64(walk->code, py->code_bytecode) + py->bytes_data + 2ULL * index;
	for (__u64 step = 0; step < 4; step++)
		if (walk_read(walk, &opcode, 1, at + 2 * step) || opcode != EXTENDED_ARG)
			break;
	return opcode;
}

/* Returns the word for the frame in hand, or 0 if its code cannot be read. */
WALK_INLINE __u64 walk_describe_frame(struct walk *walk, __u64 code)
{
	/* A live frame keeps its code alive, so within one walk an address is identity enough. */
	struct met_code *met = &walk->met[walk_mix(0, code) % MET_CODES];
	if (!code || code != met->address) {
		if (walk_identify_code(walk, code))
			return 0;
		if (walk_code_is_new(walk))
			walk_send_code(walk, code);
		*met = (struct met_code){ code, walk->code_id };
	}
	__u32 index = walk_position(walk, code);
#ifndef WALK_OWN_MEMORY /* another thread may be changing what this reads */
	if (walk->event.depth == 0)
		walk->event.opcode = (__u8)walk_opcode(walk, code, index);
#endif
	return met->id << FRAME_INDEX_BITS | index;
}

WALK_INLINE int walk_next_frame(struct walk *walk)
{
	if (!walk->frame)
		return WALK_STOP;
	const struct py_layout *py = &walk->py;
	struct event *event = &walk->event;
	if (walk_load_frame(walk, walk->frame, event->depth == 0)) {
		event->flags |= FLAG_UNREADABLE;
		return WALK_STOP;
	}
	if (py->frame_owner && walk_frame_data(walk)[py->frame_owner] >= FIRST_SHIM_OWNER) {
		walk->frame = FIELD64(walk_frame_data(walk), py->frame_previous);
		return WALK_CONTINUE;
	}

	__u64 code = FIELD64(walk_frame_data(walk), py->frame_code) & ~STACKREF_TAG_BITS;
	/* Callers wait at the same few calls. The innermost frame is always read. */
	__u64 call_site = walk_mix(walk_mix(walk->salt, code),
				   FIELD32(walk_frame_data(walk), py->frame_position));
	__u64 word = event->depth ? walk_recall(walk, call_site) : 0;
	if (!word) {
		word = walk_describe_frame(walk, code);
		if (!word) {
			event->flags |= FLAG_UNREADABLE;
			return WALK_STOP;
		}
		/* A frame that dispatches must come this way every time. */
		if (!walk_keep_point(walk, code, FRAME_CODE_ID(word)) && event->depth)
			walk_remember(walk, call_site, word);
	}

	__u64 depth = event->depth;
	KEEP_BOUNDS(depth);
	if (depth >= MAX_FRAMES)
		return WALK_STOP;
	walk->frames[depth] = word;
	event->depth = (__u16)(depth + 1);
	/* Read only now: to keep it across those calls takes stack that Linux 6.1 does not have. */
	walk->frame = FIELD64(walk_frame_data(walk), py->frame_previous);
	return WALK_CONTINUE;
}

WALK_FUNCTION int walk_next_frames(struct walk *walk)
{
	if (!walk)
		return WALK_STOP;
	for (__u64 i = 0; i < FRAMES_PER_CALL; i++)
		if (walk_next_frame(walk) != WALK_CONTINUE)
			return WALK_STOP;
	return WALK_CONTINUE;
}
WALK_LOOP(walk_next_frames)

/* Fills walk->frames, from walk->frame outwards. */
WALK_INLINE void walk_frames(struct walk *walk)
{
	__builtin_memset(walk->met, 0, sizeof(walk->met));
	walk->search.met = 0;
	/* Any frame may have a shim under it. */
	walk_next_frames_loop(walk, 2 * MAX_FRAMES / FRAMES_PER_CALL + 1);
	if (walk->frame && !(walk->event.flags & FLAG_UNREADABLE))
		walk->event.flags |= FLAG_TRUNCATED;
}

/* A cheap, nonzero digest of the innermost frames, to recognise a stack without walking it. */
WALK_INLINE __u64 walk_signature(struct walk *walk)
{
	const struct py_layout *py = &walk->py;
	__u64 frame = walk->frame;
	__u64 hash = 0;
	for (__u64 i = 0; i < SIGNATURE_FRAMES && frame; i++) {
		if (walk_load_frame(walk, frame, i == 0))
			break;
		__u64 code = FIELD64(walk_frame_data(walk), py->frame_code);
		/* exec() puts one piece of code after another at the same address. */
		if (i == 0 && walk_identify_code(walk, code & ~STACKREF_TAG_BITS) == 0)
			code = walk->code_id;
		hash = walk_mix(hash, code);
		hash = walk_mix(hash, FIELD32(walk_frame_data(walk), py->frame_position));
		frame = FIELD64(walk_frame_data(walk), py->frame_previous);
	}
	return hash | 1;
}

#endif
