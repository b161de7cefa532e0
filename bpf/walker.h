/*
 * The CPython frame walker. It is compiled for BPF, for the profiler and, with WALK_OWN_MEMORY, for
 * the preloaded library. Each includes walk_operations.h, and supplies the five other functions
 * that are only declared below.
 *
 * Target memory is untrusted: every read may fail and every loop is bounded. Loop bodies are
 * functions of their own, because the verifier checks a global function only once. Counters have
 * 64 bits: it loses track of a narrower one that is spilled, and then takes the loop for endless.
 */
#ifndef SCALENE_WALKER_H
#define SCALENE_WALKER_H

#include "walk_state.h"

/* Stops the compiler from dropping or moving a bounds check that the verifier needs. */
#define KEEP_BOUNDS(variable) __asm__ volatile("" : "+r"(variable))

#ifdef __bpf__
#define WALK_INLINE static __always_inline
#define WALK_FUNCTION __noinline
/* The verifier knows nothing of what a global function returns, and a callback must give 0 or 1. */
#define WALK_LOOP(step)                                                                            \
	static long step##_callback(__u64 index, struct walk **walk)                               \
	{                                                                                          \
		long stop = step(*walk);                                                           \
		KEEP_BOUNDS(stop);                                                                 \
		return stop & WALK_STOP;                                                           \
	}                                                                                          \
	WALK_INLINE void step##_loop(struct walk *walk, __u32 limit)                               \
	{                                                                                          \
		bpf_loop(limit, step##_callback, &walk, 0);                                        \
	}
#else
#define WALK_INLINE static inline
#define WALK_FUNCTION static inline
#define WALK_LOOP(step)                                                                            \
	WALK_INLINE void step##_loop(struct walk *walk, __u32 limit)                               \
	{                                                                                          \
		while (limit-- > 0 && step(walk) == WALK_CONTINUE)                                 \
			;                                                                          \
	}
#endif

/* Returns 0 on success. */
WALK_INLINE long walk_read(struct walk *walk, void *to, __u32 size, __u64 address);
/* Returns where to remember a key between walks, or NULL if this side remembers nothing. */
WALK_INLINE struct settled *walk_settled(__u64 key);
WALK_INLINE int walk_code_is_new(struct walk *walk);
WALK_INLINE void walk_code_sent(struct walk *walk);
/* Returns 0 on success. */
WALK_INLINE long walk_send_part(struct walk *walk, __u32 data_bytes);
/* In walk_operations.h. Returns whether walk->frame is one that dispatches an operation. */
WALK_FUNCTION int walk_keep_point(struct walk *walk, __u64 code, __u64 code_id);

enum {
	WALK_CONTINUE,
	WALK_STOP
};

#define MAX_THREAD_STATES 16384
/*
 * Reads are most of what a walk costs. An answer that has stayed the same for SETTLING_NS is
 * trusted for one part in RECHECK_PARTS of the time that it has held, up to MAX_RECHECK_NS.
 */
#define SETTLING_NS 100000000
#define RECHECK_PARTS 50
#define MAX_RECHECK_NS 50000000
/* A return costs tens of nanoseconds in a kernel that guards against speculation. */
#define FRAMES_PER_CALL 8
#define SIGNATURE_FRAMES 6
#define STATUS_BOUND_GILSTATE (1U << 3)
#define STATUS_ACTIVE (1U << 4)
#define FIRST_SHIM_OWNER 3 /* frames with this owner or a later one run no Python code */

#define EXTENDED_ARG 144  /* up to 3.10 */
#define EXECUTORS_ITEMS 8 /* in a _PyExecutorArray */
/* Python's recursion limit keeps a thread's C stack within this, and threads' stacks are larger. */
#define MAX_NESTING_BYTES (1 << 20)
#define SMALLEST_PAGE_BYTES 4096

/* Fields sit at offsets known only at run time, so their alignment cannot be assumed. */
typedef __u64 __attribute__((aligned(1), may_alias)) walk_u64;
typedef __u32 __attribute__((aligned(1), may_alias)) walk_u32;
#ifdef __bpf__
#define FIELD64(buffer, offset) (*(__u64 *)((buffer) + (offset)))
#define FIELD32(buffer, offset) (*(__u32 *)((buffer) + (offset)))
#else
#define FIELD64(buffer, offset) (*(walk_u64 *)((buffer) + (offset)))
#define FIELD32(buffer, offset) (*(walk_u32 *)((buffer) + (offset)))
#endif

/* Returns 0 if the address cannot be read. */
WALK_INLINE __u64 walk_word(struct walk *walk, __u64 address)
{
	__u64 word = 0;
	return walk_read(walk, &word, sizeof(word), address) ? 0 : word;
}

WALK_INLINE __u64 walk_mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ (hash >> 29);
}

/* Returns what is settled for this key, or 0. */
WALK_INLINE __u64 walk_recall(const struct walk *walk, __u64 key)
{
	const volatile struct settled *known = walk_settled(key);
	if (!known)
		return 0;
	__u64 value = known->value;
	__u64 held_ns = known->checked_ns - known->since_ns;
	__u64 unchecked_ns = walk->event.time_ns - known->checked_ns;
	int trusted = (__s64)held_ns >= SETTLING_NS && unchecked_ns < MAX_RECHECK_NS &&
		      unchecked_ns * RECHECK_PARTS < held_ns;
	return trusted && known->check == (key ^ value) ? value : 0;
}

WALK_INLINE void walk_remember(const struct walk *walk, __u64 key, __u64 value)
{
	volatile struct settled *known = walk_settled(key);
	if (!known)
		return;
	if (known->check != (key ^ value) || known->value != value) {
		known->since_ns = walk->event.time_ns;
		known->value = value;
		known->check = key ^ value;
	}
	known->checked_ns = walk->event.time_ns;
}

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

/*
 * Finds the contents of one part of the code object in walk->code. Returns 0 on success.
 * Reads cost far more than bytes, so it takes the start of the contents along with the header.
 */
WALK_FUNCTION int walk_locate_part(struct walk *walk, int part)
{
	if (!walk)
		return -1;
	const struct py_layout *py = &walk->py;
	__u8 field = part == CODE_LINE_TABLE ? py->code_line_table
		     : part == CODE_NAME     ? py->code_name
					     : py->code_filename;
	__u64 object = FIELD64(walk->code, field);
	walk->object_span.start = object;
	walk->object_span.size = FINGERPRINT_BYTES;
	if (walk_read(walk, walk->object, FINGERPRINT_BYTES, object)) {
		walk->object_span.size = 0; /* it lies at the end of its mapping */
		if (walk_read(walk, walk->object,
			      part == CODE_LINE_TABLE ? py->bytes_data : py->str_ascii_data,
			      object))
			return -1;
	}

	__u64 length = FIELD64(walk->object, py->bytes_size);
	walk->part_address = object + py->bytes_data;
	walk->part.char_bytes = 1;
	if (part != CODE_LINE_TABLE) {
		__u32 state = FIELD32(walk->object, py->str_state) >> (py->str_kind_shift & 31);
		walk->part.char_bytes = state & STR_KIND_BITS;
		length = FIELD64(walk->object, py->str_length) * (state & STR_KIND_BITS);
		if (!(state & STR_IS_COMPACT))
			walk->part_address = walk_word(walk, object + py->str_compact_data);
		else if (state & STR_IS_ASCII)
			walk->part_address = object + py->str_ascii_data;
		else
			walk->part_address = object + py->str_compact_data;
	}
	if (length > MAX_CODE_PART_BYTES)
		return -1;
	walk->part.total = (__u32)length;
	return 0;
}

/* Mixes a part's length and its last bytes into walk->code_id. */
WALK_FUNCTION int walk_hash_part(struct walk *walk, int part)
{
	if (!walk || walk_locate_part(walk, part))
		return -1;
	__u64 total = walk->part.total;
	__u64 start = walk->part_address - walk->object_span.start;
	__u64 end = start + total;
	if (start > FINGERPRINT_BYTES || end > walk->object_span.size) {
		start = 0;
		end = total > FINGERPRINT_BYTES ? FINGERPRINT_BYTES : total;
		KEEP_BOUNDS(end);
		if (walk_read(walk, walk->object, (__u32)end & FINGERPRINT_BYTES,
			      walk->part_address + total - end))
			return -1;
	}
	KEEP_BOUNDS(end);
	FIELD64(walk->object, end & FINGERPRINT_BYTES) = 0;

	__u64 hash = walk_mix(walk->code_id, total);
	for (__u64 step = 0; step < FINGERPRINT_BYTES && start + step < end; step += 8)
		hash = walk_mix(hash, FIELD64(walk->object, (start + step) & FINGERPRINT_BYTES));
	walk->code_id = hash;
	return 0;
}

WALK_FUNCTION int walk_send_chunk(struct walk *walk)
{
	if (!walk)
		return WALK_STOP;
	struct code_part *part = &walk->part;
	part->unreadable = part->offset == 0 && walk_locate_part(walk, part->part);

	__u64 size = part->total - part->offset;
	KEEP_BOUNDS(size);
	if (size > CODE_CHUNK_BYTES)
		size = CODE_CHUNK_BYTES;
	if (part->unreadable ||
	    walk_read(walk, part->data, (__u32)size, walk->part_address + part->offset)) {
		part->unreadable = 1;
		size = 0;
	}
	part->size = (__u32)size;
	if (walk_send_part(walk, (__u32)size))
		return WALK_STOP;

	part->offset += (__u32)size;
	if (part->offset >= part->total) {
		part->offset = 0;
		part->part++;
	}
	if (part->part < CODE_PARTS && !part->unreadable)
		return WALK_CONTINUE;
	walk_code_sent(walk);
	return WALK_STOP;
}
WALK_LOOP(walk_send_chunk)

/* Copies out the code object in walk->code now: a module's body is freed as soon as it has run. */
WALK_INLINE void walk_send_code(struct walk *walk, __u64 address)
{
	struct code_part *part = &walk->part;
	part->kind = EVENT_CODE_PART;
	part->process = walk->event.process;
	part->id = walk->code_id;
	part->address = address;
	part->first_line = FIELD32(walk->code, walk->py.code_first_line);
	part->part = CODE_NAME;
	part->offset = 0;
	walk_send_chunk_loop(walk, CODE_PARTS * (MAX_CODE_PART_BYTES / CODE_CHUNK_BYTES + 1));
}

/* Before 3.12 only its contents identify a code object, and hashing them takes three more reads. */
WALK_INLINE void walk_identify_by_contents(struct walk *walk)
{
	const struct py_layout *py = &walk->py;
	__u64 header = walk_mix(walk->code_id, FIELD64(walk->code, py->code_name));
	header = walk_mix(header, FIELD64(walk->code, py->code_filename));
	header = walk_mix(header, FIELD64(walk->code, py->code_line_table));
	__u64 known = walk_recall(walk, header);
	if (known) {
		walk->code_id = known;
		return;
	}
	walk_hash_part(walk, CODE_NAME);
	walk_hash_part(walk, CODE_FILENAME);
	walk_hash_part(walk, CODE_LINE_TABLE);
	walk_remember(walk, header, walk->code_id);
}

/* Reads a code object into walk->code and sets walk->code_id. Returns 0 on success. */
WALK_FUNCTION int walk_identify_code(struct walk *walk, __u64 address)
{
	if (!walk)
		return -1;
	const struct py_layout *py = &walk->py;
	if (walk_read(walk, walk->code, py->code_bytes, address) ||
	    FIELD64(walk->code, py->object_type) != py->code_type)
		return -1;

	/* Addresses are reused at once, and so are those of the names and the line table. */
	__u64 id = walk_mix(walk_mix(0, address), FIELD32(walk->code, py->code_first_line));
	__u32 version = py->code_version ? FIELD32(walk->code, py->code_version) : 0;
	walk->code_id = walk_mix(id, version);
	if (!version)
		walk_identify_by_contents(walk);
	/* The salt comes last, so that code that has settled stays so in a forked child. */
	walk->code_id = FRAME_CODE_ID(walk_mix(walk->code_id, walk->salt));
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
