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
	__u64 own_interp;   /* of `tstate` */
	__u64 window_start; /* the address of what `window` holds */
	__u32 window_last;  /* the furthest offset in it at which a whole frame is */
	__u32 frame_at;     /* the offset of the frame in hand */
	__u8 window[FRAME_WINDOW_BYTES + OBJECT_BUFFER_BYTES];
	__u8 code[OBJECT_BUFFER_BYTES];
	__u8 object[OBJECT_BUFFER_BYTES];
	struct code_part part;

	/* These two are sent as one record. */
	struct event event;
	__u64 frames[MAX_FRAMES + NATIVE_STACK_WORDS];
};

#endif
