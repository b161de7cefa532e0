/* Everything that crosses between the BPF programs and user space. Compiles on both sides. */
#ifndef SCALENE_SHARED_H
#define SCALENE_SHARED_H

#include <linux/types.h>

#define MAX_FRAMES 2048
#define MAX_IMAGES 8192
#define MAX_CODE_PART_BYTES (4 << 20)
#define CODE_CHUNK_BYTES 4096
#define NATIVE_STACK_WORDS 96
#define C_STACK_BYTES (32 << 10)
#define WAIT_SLOTS 8
#define MAX_MODULE_NAME_BYTES 256
/* In a reservation, a fault on the middle page of a granule stands for all of it. */
#define TOUCH_GRANULE_BYTES (64 << 10)
#define HUGE_PAGE_BYTES (2 << 20)

/* A frame is one word: a code object's id above the index of the current instruction. */
#define FRAME_INDEX_BITS 22
#define FRAME_NOT_STARTED ((1U << FRAME_INDEX_BITS) - 1)
#define FRAME_CODE_ID(frame) ((frame) >> FRAME_INDEX_BITS)
#define FRAME_INDEX(frame) ((__u32)(frame)&FRAME_NOT_STARTED)

/* From 3.14, pointers on a frame may carry these bits. */
#define STACKREF_TAG_BITS 3ULL
/* A str's state word, once shifted by str_kind_shift. */
#define STR_KIND_BITS 7
#define STR_IS_COMPACT 8
#define STR_IS_ASCII 16

/* Where one interpreter keeps things. A zero offset marked "optional" means it has no such field.
 */
struct py_layout {
	__u64 runtime;   /* address of _PyRuntime */
	__u64 code_type; /* address of PyCode_Type */

	__u16 runtime_interpreters;
	__u16 runtime_finalizing;
	__u16 runtime_gil; /* optional: up to 3.11 */
	__u16 interp_next;
	__u16 interp_threads;
	__u16 tstate_next;
	__u16 tstate_frame;
	__u16 tstate_thread_id;
	__u16 tstate_status;   /* optional: from 3.12 */
	__u16 thread_id_slack; /* how far pthread_self() may lie below the thread pointer */

	__u8 has_cframe; /* tstate_frame leads to a _PyCFrame: 3.11 and 3.12 */
	__u8 cframe_frame;
	__u8 frame_bytes; /* how much of a frame covers the offsets below */
	__u8 frame_previous;
	__u8 frame_code;
	__u8 frame_position;
	__u8 frame_owner;      /* optional: from 3.12 */
	__u8 frame_tlbc_index; /* optional: free-threaded, from 3.14 */
	__u8 lasti_is_index;   /* f_lasti counts instructions, not bytes: 3.10 */

	__u8 code_bytes; /* how much of a code object covers the offsets below */
	__u8 object_type;
	__u8 code_name;
	__u8 code_filename;
	__u8 code_line_table;
	__u8 code_first_line;
	__u8 code_bytecode; /* optional: a bytes object, up to 3.10 */
	__u8 code_adaptive; /* optional: inline bytecode, from 3.11 */
	__u8 code_version;  /* optional: from 3.12 */
	__u8 code_tlbc;

	__u8 bytes_size;
	__u8 bytes_data;
	__u8 str_length;
	__u8 str_state;
	__u8 str_kind_shift;
	__u8 str_ascii_data;
	__u8 str_compact_data;

	__u8 gil_bytes;
	__u8 tstate_interp;
	__u16 interp_gil; /* optional: a pointer, from 3.12 */
	__u16 runtime_gc; /* optional: 3.8 */
	__u16 interp_gc;
	__u16 gc_collecting;
	__u8 gc_stats_before; /* how far before gc_collecting the statistics are */
	__u8 gc_stats_bytes;
	__u8 gc_stats_count;
	__u8 gc_young_records; /* optional: from 3.15 they are rings, behind a pointer */
	__u8 gc_old_records;

	/* Only user space reads suspended coroutines. */
	__u8 gen_frame;   /* a pointer up to 3.10, and then the frame itself */
	__u8 gen_state;   /* optional: from 3.11 */
	__u8 frame_state; /* optional: 3.10 */
	__s8 first_suspended, last_suspended;
	__u8 frame_stack;     /* optional: where the values start, if the top is an index */
	__u8 frame_stack_top; /* a pointer, or an index */
	__u16 interp_modules;
	__u16 padding;
};
_Static_assert(sizeof(struct py_layout) == 88, "py_layout has hidden padding");

/*
 * An image is one process between a fork or exec and the next exec or exit. Its id is never
 * reused, unlike a PID. User space publishes this for each image that runs a known interpreter.
 */
struct image_config {
	struct py_layout layout;
	__u32 code_salt;    /* changing it gives every code object a new id */
	__u16 alloc_window; /* nonzero while the allocator probes are complete; new each time */
	__u8 copy_window;   /* nonzero while the copy probe is on */
	__u8 glibc_chunks;  /* a block's size can be read from the word before it */
	__u32 min_copy_bytes;
	__u32 gc_window;                  /* as alloc_window, for the collector's probes */
	__u64 eval_loop, eval_loop_bytes; /* a tick in this code has no C frames to show */
};

enum event_kind {
	EVENT_CODE_PART, /* a struct code_part; all others are a struct event */
	EVENT_FORK,
	EVENT_EXEC,
	EVENT_EXIT,
	EVENT_THREAD_END,
	EVENT_THREAD_NAME,
	EVENT_C_STACK, /* a struct c_stack, for the tick that follows */
	EVENT_TICK,
	EVENT_BLOCKED,
	EVENT_FOUND_BLOCKED, /* as EVENT_BLOCKED, but user space must read the stack */
	EVENT_WAIT_TOTAL,
	EVENT_WAIT_SO_FAR, /* the slot goes on counting; the time is that of the event that opened
			      it */
	EVENT_MAP,
	EVENT_REMAP,
	EVENT_UNMAP,
	EVENT_HEAP_GROWTH,
	EVENT_TOUCH,
	EVENT_ALLOC,
	EVENT_FREE,
	EVENT_COPY,
	EVENT_FINALIZING,
	EVENT_COLLECTION,
	EVENT_IMPORT_START, /* the name of the module follows, in place of frames */
	EVENT_IMPORT_DONE,
};

/* For the three kinds of mapping event that take memory. */
#define MAPPING_SLOTS 3
#define MAPPING_SLOT(kind) ((kind) == EVENT_MAP ? 0 : (kind) == EVENT_REMAP ? 1 : 2)

enum event_flag {
	FLAG_TRUNCATED = 1 << 0,  /* the stack goes on past MAX_FRAMES */
	FLAG_UNREADABLE = 1 << 1, /* the walk ended at a frame that made no sense */
	FLAG_HOLDS_GIL = 1 << 2,
	FLAG_IN_KERNEL = 1 << 3,
	FLAG_IN_RETURN_PROBE = 1 << 4,
	FLAG_REALLOC = 1 << 5,
	FLAG_RESERVATION = 1 << 6,  /* the address lies in reserved anonymous memory */
	FLAG_NATIVE_STACK = 1 << 7, /* NATIVE_STACK_WORDS follow the frames */
	FLAG_WAITS_FOR_GIL = 1 << 8,
	FLAG_COLLECTING = 1 << 9,    /* inside the cycle collector */
	FLAG_IN_ALLOCATOR = 1 << 10, /* the heap grew for a block that has an event of its own */
	FLAG_SENT_C_STACK = 1 << 11,
	FLAG_PREEMPTED = 1 << 12,   /* it waits only for a CPU */
	FLAG_SAME_STACKS = 1 << 13, /* as the thread's last event with this MAPPING_SLOT() */
};

struct native_registers {
	__u64 ip, sp, fp, link;
};

struct event {
	__u8 kind;
	__u8 opcode; /* the innermost frame's current instruction */
	__u16 flags;
	__u16 depth; /* this many frames follow, innermost first */
	__u16 padding;
	__u32 image;
	__u32 tid;
	__u64 time_ns;
	union {
		struct {
			__u32 pid;
			__u32 previous_image; /* the parent's at a fork, its own at an exec */
		} process;
		struct {
			char name[16];
		} thread;
		struct {
			__u64 ip, period_ns;
			__u64 gil_waiters;
			__u64 collections; /* finished by this interpreter so far */
		} tick;
		/* Totals are those of the slot's previous stack; any new stack replaces it. */
		struct {
			__u64 slot, wait_ns, idle_ns;
			__u64 gil_held_ns; /* what others waited for the GIL, which it held
					      meanwhile */
			__u64 thread_pointer;
		} wait;
		struct {
			__u64 pause_ns, cpu_ns;
		} collection;
		struct {
			__u64 address, size;
			__u64 old_address, old_size;
			__u64 resident_growth;
			__u64 chunk_header; /* glibc's word before a block, or 0 */
		} memory;
	};
	struct native_registers user;
};
_Static_assert(sizeof(struct event) == 104, "event has hidden padding");

struct c_stack {
	struct event event; /* its memory.address and size say what was copied */
	__u8 bytes[C_STACK_BYTES];
};

enum code_part_kind {
	CODE_NAME,
	CODE_FILENAME,
	CODE_LINE_TABLE,
	CODE_PARTS,
};

/* A piece of a code object. Pieces come in order, before the first stack that needs them. */
struct code_part {
	__u8 kind;
	__u8 part;
	__u8 char_bytes;
	__u8 unreadable; /* the pages are not in memory: user space should read `address` itself */
	__u32 image;
	__u64 id;
	__u64 address;
	__u32 uid, gid; /* of the thread that ran it; 0 from a walk in user space */
	__u32 first_line;
	__u32 total;
	__u32 offset;
	__u32 size;
	__u8 data[CODE_CHUNK_BYTES];
};
#define CODE_PART_HEADER_BYTES (sizeof(struct code_part) - CODE_CHUNK_BYTES)

/* The cookie of an allocator probe: where the function's arguments are. */
enum allocator_call_kind {
	CALL_MALLOC,
	CALL_CALLOC,
	CALL_REALLOC,
	CALL_MEMALIGN,
	CALL_POSIX_MEMALIGN,
	CALL_FREE,
};

/* The cookie of a USDT probe. For PROBE_IMPORT_START, the name's place in pt_regs lies above it. */
enum interpreter_probe {
	PROBE_GC_START,
	PROBE_GC_DONE,
	PROBE_IMPORT_START,
	PROBE_IMPORT_DONE,
};
#define PROBE_ARGUMENT_SHIFT 8

enum kernel_loss {
	LOST_TICKS,
	LOST_WAITS,
	LOST_MEMORY_EVENTS,
	LOST_COPIES,
	LOST_TASKS,
	LOST_INTERPRETER_EVENTS,
	LOST_C_STACKS,
	KERNEL_LOSSES,
};

/* What the task iterator is asked to do. */
enum sweep {
	SWEEP_ADOPT, /* one process, or with no PID all that are followed already */
	SWEEP_PEEK,
	SWEEP_PAUSE,
	SWEEP_CATCH_UP, /* after a pause: memory that came meanwhile belongs to no line */
	SWEEP_FINISH,
};

#endif
