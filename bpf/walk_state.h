/* The frame walker's working memory, and the event that it fills in. */
#ifndef SCALENE_WALK_STATE_H
#define SCALENE_WALK_STATE_H

#include "shared.h"

/* How much of a name, path or line table goes into a code object's id. One below a power of 2. */
#define FINGERPRINT_BYTES 255
/* Room for a word at any one-byte offset, so that no offset in a layout needs checking. */
#define OBJECT_BUFFER_BYTES (256 + 8)

/* From 3.11 a frame lies just above its caller's, so one read serves several. A power of 2. */
#define FRAME_WINDOW_BYTES 4096
/* Enough for the few frames of a signature, and for the whole of a shallow stack. */
#define FIRST_WINDOW_BYTES 1024

#define MET_CODES 32

struct met_code {
	__u64 address, id;
};

/* What earlier walks worked out from a key. All CPUs share these, with no lock. */
struct settled {
	__u64 check; /* the key xor the value, so that a half-written entry matches nothing */
	__u64 value;
	__u64 since_ns, checked_ns;
};

#define WALK_NAME_BYTES 32
#define POINT_BYTES (2UL * WALK_NAME_BYTES)
/* Of the frames in a stack that are in dispatch.table, the outermost are kept. */
#define KEPT_POINTS 16

union walk_name {
	char text[WALK_NAME_BYTES];
	__u64 words[WALK_NAME_BYTES / 8];
};

struct dispatch_frame {
	__u64 frame, code;
	__u64 step; /* the next to take there, or 0 */
};

struct partial_name {
	__u64 hash, pieces;
};

/* The search for a stack's operation. It is all here, as BPF has no stack left for it. */
struct walk_search {
	struct dispatch_frame kept[KEPT_POINTS], at;
	__u64 met, left;
	__u64 coroutine; /* the next of a task that is being followed, or 0 */
	__u64 object;    /* that the steps of a path have led to */
	struct partial_name name, prefix;
	__u64 request; /* a hash of the first that was met, or 0 */
	__u32 is_named;
	__u32 may_be_freed; /* in the preloaded library: by another thread, meanwhile */

	__u32 turn, goes_on; /* a step may take several turns */
	__u64 type, keys, values, slots;

	__u32 tag, name_length; /* of the name that is sought */
	__u64 index, count, stride, key_at;
	union walk_name text;
	__u8 point[POINT_BYTES]; /* the ends of a code object's path and name */
	__u64 word;
};

struct walk {
	/* Set by the caller. */
	struct py_layout py;
	__u64 salt;
	__u64 thread_pointer;
	__u64 tstate;

	__u64 in_use;
	__u64 interp;
	__u64 frame;
	struct met_code met[MET_CODES];

	__u64 code_id;
	__u64 part_address;
	struct {
		__u64 start, size;
	} object_span; /* what `object` holds */
	__u32 status;
	__u32 states_tried;
	__u64 own_interp; /* of the state that `frame` is from */
	__u64 cframe;     /* that state's place on the C stack, or 0 */
	struct {
		__u64 interp, cframe;
	} outer;            /* while a state is sought that was entered from this one; else 0 */
	__u64 window_start; /* the address of what `window` holds */
	__u32 window_last;  /* the furthest offset in it at which a whole frame is */
	__u32 frame_at;     /* the offset of the frame in hand */
	__u8 window[FRAME_WINDOW_BYTES + OBJECT_BUFFER_BYTES];
	__u8 code[OBJECT_BUFFER_BYTES];
	__u8 object[OBJECT_BUFFER_BYTES];
	struct code_part part;
	struct walk_search search;

	/* These two are sent as one record. */
	struct event event;
	__u64 frames[MAX_FRAMES + NATIVE_STACK_WORDS];
};

#endif
