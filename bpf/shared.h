/*
 * The records and settings that cross between the BPF programs and user space. Compiles on both
 * sides. A few globals cross too, and only capture/bpf/loader.c touches those.
 */
#ifndef SCALENE_SHARED_H
#define SCALENE_SHARED_H

#include <linux/types.h>

#define MAX_FRAMES 2048
#define MAX_PROCESSES 8192
#define MAX_CODE_PART_BYTES (4 << 20)
#define CODE_CHUNK_BYTES 4096
#define NATIVE_STACK_WORDS 96
#define C_STACK_BYTES (32 << 10)
#define WAIT_SLOTS 8
/* While walks are over budget, a stack this recent stands in for one with the same inner frames. */
#define SLOT_FRESH_NS 20000000
/* A wait this short is over before user space could read its stack. */
#define BRIEF_WAIT_NS 200000
#define MAX_MODULE_NAME_BYTES 256
/* In a reservation, a fault on the middle page of a granule stands for all of it. */
#define TOUCH_GRANULE_BYTES (64 << 10)
/* Of the pages that are copied on write or shared, one in this many is reported. */
#define PAGES_PER_SAMPLE 16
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

/* What the walker needs of ordinary objects. These are as in struct object_layout. */
struct walk_layout {
	__u16 minor;
	__u16 type_name, type_flags, type_size, type_dict_offset, type_shared_keys;
	__u16 type_base, type_dict, type_members, type_qualified_name;
	__u16 managed_dict_flag, inline_values_flag;
	__s16 managed_dict;
	__u16 values_valid, values_items, tuple_items;
	__u16 builtin_self, function_code, function_closure;
	__u16 code_variables[5]; /* ends with 0 */
};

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

	/* Suspended coroutines. */
	__u8 gen_frame;   /* a pointer up to 3.10, and then the frame itself */
	__u8 gen_state;   /* optional: from 3.11 */
	__u8 frame_state; /* optional: 3.10 */
	__s8 first_suspended, last_suspended;
	__u8 frame_stack;     /* optional: where the values start, if the top is an index */
	__u8 frame_stack_top; /* a pointer, or an index */
	__u16 interp_modules;

	/* Which of a thread's states is running, where no status says so. */
	__u16 runtime_current; /* optional: up to 3.11 */
	__u8 tstate_cframe;    /* optional: 3.10 to 3.12 */

	/* Opcodes that are written over others, and where those are kept. From 3.12. */
	__u8 instrumented_line, instrumented_instruction;
	__u8 code_monitoring, monitoring_lines, monitoring_opcodes;
	__u8 enter_executor; /* optional: from 3.13 */
	__u8 code_executors, executor_opcode;

	__u16 tstate_executor; /* optional: from 3.14 */
	__u8 executor_code, executor_code_size;
	__u16 tstate_context_version; /* optional: 0 unless it is within tstate_bytes */
	__u16 tstate_bytes;           /* how much of a thread's state is read in one piece */
	__u16 padding[2];
	__u16 frame_locals; /* its variables, and then its values */

	struct walk_layout objects;
};
_Static_assert(sizeof(struct py_layout) == 160, "py_layout has hidden padding");

#define LOOP_SPANS 8

/* Enough to know most ticks for Python time, which has no C frames to show. */
struct bytecode_map {
	__u64 start, bytes; /* all of the interpreter's code */
	struct {
		__u32 offset, bytes;
	} loop[LOOP_SPANS]; /* the largest parts of it that only run bytecode */
	__u64 calls_c[4];   /* a bit for each opcode that may call a C function */
};

/*
 * A process counts as a new one after each exec, and its id is never reused, unlike a PID. User
 * space publishes this for each that runs a known interpreter.
 */
struct process_config {
	struct py_layout layout;
	__u32 code_salt;       /* changing it gives every code object a new id */
	__u16 alloc_window;    /* nonzero while the allocator probes are complete; new each time */
	__u8 copy_window;      /* nonzero while the copy probe is on */
	__u8 glibc_chunks : 1; /* a block's size can be read from the word before it */
	__u8 has_library : 1;  /* the preloaded library tells of its mappings */
	__u32 min_copy_bytes;
	__u32 gc_window; /* as alloc_window, for the collector's probes */
	struct bytecode_map bytecode;
};

enum event_kind {
	EVENT_CODE_PART, /* a struct code_part; all others are a struct event */
	EVENT_FORK,
	EVENT_EXEC,
	EVENT_NEW_PROGRAM, /* for an agent: an exec in its scope, of a process that is not followed
			    */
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
	EVENT_LARGE_REQUEST, /* has the size of the chunk, but no address */
	EVENT_COPIED_PAGE,
	EVENT_SHARED_PAGE,
	EVENT_COPY,
	EVENT_FINALIZING,
	EVENT_COLLECTION,
	EVENT_IMPORT_START, /* the name of the module follows, in place of frames */
	EVENT_IMPORT_DONE,
	EVENT_SAMPLED_BLOCK, /* these two come from the preloaded library */
	EVENT_SAMPLED_END,   /* of the block at an address, or with a size of those pages */
	EVENT_KINDS,
};

/* None of these is sent while an interpreter shuts down. */
#define EVENT_IS_OF_MEMORY(kind) ((kind) >= EVENT_MAP && (kind) <= EVENT_FREE)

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
	FLAG_IN_ALLOCATOR = 1 << 10, /* the memory is for a block that has an event of its own */
	FLAG_SENT_C_STACK = 1 << 11,
	FLAG_PREEMPTED = 1 << 12,    /* it waits only for a CPU */
	FLAG_SAME_STACKS = 1 << 13,  /* as the thread's last event with this MAPPING_SLOT() */
	FLAG_MET_EXECUTOR = 1 << 14, /* the JIT has compiled the current instruction */
	FLAG_IN_JIT_CODE = 1 << 15,  /* a tick in the running executor's own code: from 3.14 */
};

struct native_registers {
	__u64 ip, sp, fp, link;
};

struct event {
	__u8 kind;
	__u8 opcode; /* the innermost frame's current instruction */
	__u16 flags;
	__u16 depth; /* this many frames follow, innermost first */
	/* Of its thread's count of contexts entered and left. A loop runs each callback in one. */
	__u16 context_version;
	__u32 process;
	__u32 tid;
	__u64 time_ns;
	__u64 operation; /* the id of the name of what its stack works for, or 0 */
	union {
		struct {
			__u32 pid;
			__u32 previous; /* the parent's at a fork, its own at an exec */
		} birth;
		struct {
			__u32 status; /* as wait() gives it */
			__u32 is_oom_victim;
		} exit;
		struct {
			char name[16];
		} thread;
		struct {
			__u64 ip, period_ns;
			__u64 gil_waiters;
			__u64 collections; /* finished by this interpreter so far */
			__u64 faults;      /* of the thread, that no other event has told of */
		} tick;
		/* Totals are those of the slot's previous stack; any new stack replaces it. */
		struct {
			__u64 slot, wait_ns, idle_ns;
			__u64 gil_held_ns; /* what others waited for the GIL, which it held
					      meanwhile */
			union {
				__u64 brief_ns;       /* the part in waits under BRIEF_WAIT_NS */
				__u64 thread_pointer; /* for EVENT_FOUND_BLOCKED, which has no
							 totals */
			};
			__s64 system_call;
		} wait;
		struct {
			__u64 pause_ns, cpu_ns;
		} collection;
		struct {
			__u64 address, size;
			__u64 old_address, old_size;
			__u64 resident_growth;
			union {
				__u64 chunk_header;    /* glibc's word before a block, or 0 */
				__u64 anonymous_bytes; /* for a mapping or a touch: all that is
							  resident */
			};
		} memory;
		struct {
			__u64 address, size; /* the address is 0 if its end will not be seen */
			__u64 growth;        /* the part of it that is new */
			__u64 weight;        /* the bytes that it stands for */
			__u64 old_address, old_size; /* of a mapping that has moved */
		} block;
	};
	struct native_registers user;
};
_Static_assert(sizeof(struct event) == 112, "event has hidden padding");

/* Whether a tick in user mode is sure to be Python time. User space knows of more that are. */
static inline __attribute__((always_inline)) int tick_runs_bytecode(const struct event *tick,
								    const struct bytecode_map *map)
{
	__u64 offset = tick->tick.ip - map->start;
	if (offset >= map->bytes)
		return (tick->flags & FLAG_IN_JIT_CODE) != 0;
	for (int i = 0; i < LOOP_SPANS; i++)
		if (offset - map->loop[i].offset < map->loop[i].bytes)
			return 1;
	return tick->flags & FLAG_HOLDS_GIL &&
	       !(map->calls_c[tick->opcode / 64] >> tick->opcode % 64 & 1);
}

struct c_stack {
	struct event event; /* its memory.address and size say what was copied */
	__u8 bytes[C_STACK_BYTES];
};

enum code_part_kind {
	CODE_NAME,
	CODE_FILENAME,
	CODE_LINE_TABLE,
	CODE_PARTS,
	/* Of no code object: the data are struct name_piece, and first_line is a dispatch_kind. */
	OPERATION_NAME,
};

enum dispatch_kind {
	DISPATCH_HTTP,
	DISPATCH_TASK,
	DISPATCH_TEST,
	DISPATCH_KINDS,
};

#define MAX_NAME_PIECES 8
#define NAME_PIECE_BYTES 496

/* One of the strings that an operation's name is made of. */
struct name_piece {
	__u32 total; /* bytes, of which the text has the first NAME_PIECE_BYTES */
	__u32 char_bytes;
	__u8 text[NAME_PIECE_BYTES + 8];
};
_Static_assert(MAX_NAME_PIECES * sizeof(struct name_piece) <= CODE_CHUNK_BYTES,
	       "a name is one part");

/* A piece of a code object. Pieces come in order, before the first stack that needs them. */
struct code_part {
	__u8 kind;
	__u8 part;
	__u8 char_bytes;
	__u8 unreadable; /* the pages are not in memory: user space should read `address` itself */
	__u32 process;
	__u64 id;
	__u64 address;
	__u32 uid, gid; /* of the thread that ran it; -1 from a walk in user space */
	__u32 first_line;
	__u32 total;
	__u32 offset;
	__u32 size;
	__u8 data[CODE_CHUNK_BYTES];
};
#define CODE_PART_HEADER_BYTES (sizeof(struct code_part) - CODE_CHUNK_BYTES)

/* What a uprobe is for. It lies in the cookie, above the kinds below. */
enum probe_handler {
	HANDLER_ALLOCATOR_ENTRY,
	HANDLER_ALLOCATOR_RETURN,
	HANDLER_COPY,
	HANDLER_INTERPRETER,
	HANDLER_SAMPLES,
	HANDLER_WRAPPER, /* a program of its own, whose cookie is only a system call's number */
};
#define HANDLER_SHIFT 4
#define HANDLER_BITS 0xf0ULL

/* The cookie of an allocator probe: where the function's arguments are. */
enum allocator_call_kind {
	CALL_MALLOC,
	CALL_CALLOC,
	CALL_REALLOC,
	CALL_MEMALIGN,
	CALL_POSIX_MEMALIGN,
	CALL_FREE,
	CALL_LARGE_REQUEST, /* inside malloc. Its one argument is placed as a USDT probe's are */
};

/* The low byte of a USDT probe's cookie. Where its arguments are lies above it. */
enum usdt_probe {
	PROBE_GC_START,
	PROBE_GC_DONE,
	PROBE_IMPORT_START,
	PROBE_IMPORT_DONE,
	PROBE_SAMPLED_BLOCK,
	PROBE_OWN_SAMPLED_BLOCK, /* in these two of our library's, a fourth argument points to
				  * details
				  */
	PROBE_OWN_MAPPING,
	PROBE_SAMPLED_END,
};

struct block_details {
	__u64 growth, caller;
	__u64 old_address, old_size;
};

/* An argument is in a register, given by its word in pt_regs, or in memory at an offset from one.
 */
#define ARGUMENT_REGISTER_MASK 0x1f
#define ARGUMENT_IS_IN_MEMORY 0x20
#define ARGUMENT_OFFSET_SHIFT 6
#define ARGUMENT_OFFSET_BIAS 128 /* in words */
#define ARGUMENT_BITS 14
#define PROBE_ARGUMENT_SHIFT 8

/* What may be lost, and its name in a profile. */
#define EACH_KERNEL_LOSS                                                                           \
	LOSS(LOST_TICKS, "cpu_samples")                                                            \
	LOSS(LOST_WAITS, "waits")                                                                  \
	LOSS(LOST_MEMORY_EVENTS, "memory_events")                                                  \
	LOSS(LOST_COPIES, "copies")                                                                \
	LOSS(LOST_TASKS, "process_events")                                                         \
	LOSS(LOST_INTERPRETER_EVENTS, "gc_and_import_events")                                      \
	LOSS(LOST_C_STACKS, "native_stacks")

enum kernel_loss {
#define LOSS(constant, name) constant,
	EACH_KERNEL_LOSS
#undef LOSS
		KERNEL_LOSSES,
};

/* The groups of programs that run for every process on the host. */
enum hook {
	HOOK_CLOCK,
	HOOK_SWITCHES,
	HOOK_CALLS,
	HOOK_FAULTS,
	HOOKS,
};

/* Of one CPU. */
struct meters {
	struct meter {
		__u64 idle_calls, working_calls;
		__u64 inside_ns;
	} of[HOOKS];
};

/* What the task iterator is asked to do. */
enum sweep {
	SWEEP_ADOPT,   /* one process, or with no PID all that are followed already */
	SWEEP_RELEASE, /* one process is followed no longer */
	SWEEP_PEEK,
	SWEEP_PAUSE,
	SWEEP_CATCH_UP, /* after a pause: memory that came meanwhile belongs to no line */
	SWEEP_REBASE,   /* the same for resident pages alone */
	SWEEP_FINISH,
};

#endif
