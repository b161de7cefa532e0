/* One process from a fork or exec to its next exec or exit, and the threads in it. */
#ifndef SCALENE_CAPTURE_IMAGE_H
#define SCALENE_CAPTURE_IMAGE_H

#include "capture/heap_audit.h"
#include "cpython/asyncio.h"
#include "cpython/code_table.h"
#include "profile/recording.h"

enum probe_group {
	GROUP_ALLOCATIONS,
	GROUP_COPIES,
	GROUP_COLLECTOR,
	GROUP_IMPORTS,
	PROBE_GROUPS,
};

#define FIRST_WINDOW 1

/* Why the watch on an image ends. */
enum release {
	RELEASE_RUNNING, /* the process goes on */
	RELEASE_AT_EXIT,
	RELEASE_UNUSED, /* it was only a step towards an exec, so no coverage was missed */
};

/* One group's probes on one image. */
struct attachment {
	enum {
		PROBES_OFF,
		PROBES_ATTACHING,
		PROBES_ON,
		PROBES_REFUSED
	} state;
	GArray *fds;
	int64_t changed_ns; /* when it last came on or went off; 0 if it never has */
	int64_t on_ns;      /* up to changed_ns, and not yet in the coverage */
};

/* Where a thread's latest tick or wait found it. */
struct whereabouts {
	struct tally *tally;
	int64_t time_ns;
	bool blocked;
	bool holds_gil;
	bool in_library;
	bool needs_unwinding; /* before in_library is known */
	struct native_registers registers;
	__u64 native_stack[NATIVE_STACK_WORDS];
};

struct open_import {
	int64_t began_ns, nested_ns;
	char name[MAX_MODULE_NAME_BYTES];
};

struct image_thread {
	struct recorded_task *row;
	int64_t first_seen_ns;
	struct wait_stack {
		struct tally *tally;
		bool for_gil, for_cpu;
		uint64_t opened_ns;
		uint64_t wait_ns, idle_ns, gil_held_ns; /* what has been charged already */
	} waits[WAIT_SLOTS];
	struct mapping_stacks {
		struct tally *tally;
		struct libc_caller caller;
	} mappings[MAPPING_SLOTS];
	uint64_t resized_bytes; /* the old size of the block that realloc is working on */
	int64_t trap_ns;
	GQueue open_imports; /* struct open_import, outermost first */
	bool runs_python;
	struct whereabouts whereabouts;
	struct native_stack *c_stack; /* for the next tick; NULL until it has had one */
};

#define KNOWN_FRAME_BITS 10

/* A frame's word, as the walker gives it, and what it was found to mean. */
struct known_frame {
	uint64_t frame;
	struct location *location;
};

struct collector_state {
	bool seen;
	uint64_t collections;
	struct tally *running; /* where the last tick found a collection, or NULL */
	uint64_t began_ns;
};

struct image {
	uint32_t id;
	pid_t pid;
	uint32_t parent; /* the image that it was forked from, if that runs Python; or 0 */
	int64_t born_ns;
	int64_t ended_ns;        /* 0 while it lives */
	int64_t leader_ended_ns; /* the same for its first thread */
	/* When to look for an interpreter in it; 0 once it has one, or one that we refuse. */
	int64_t next_search_ns;

	/* The rest is set once it runs a supported interpreter, and `codes` shows that it does. */
	struct code_table *codes;
	struct code_table *older_codes;   /* from before the last change of config.code_salt */
	struct known_frame *known_frames; /* a cache of 1 << KNOWN_FRAME_BITS; NULL until needed */
	struct runtime runtime;
	struct image_config config;
	struct filesystem *filesystem;
	char *command;
	char *launchers;
	struct native_process *native;

	struct recording *recording;
	struct recorded_task *row; /* NULL until it has something to show */
	GHashTable *threads;       /* TID -> struct image_thread */
	GHashTable
		*library_callers; /* a set of struct image_thread that may be in a native library */
	GHashTable *thread_states; /* as they were at adoption; NULL if no thread was blocked */
	struct ledger *ledger;
	struct heap_audit *heap_audit;
	bool freeing; /* the ledger is changing because of a free that we saw */
	struct collector_state collector;
	int64_t clock_ns; /* the time of the event in hand */

	bool uses_asyncio;
	struct asyncio asyncio;
	int64_t next_locate_ns, awaits_sampled_ns;

	struct attachment attachments[PROBE_GROUPS];
	uint16_t last_window; /* of the allocator probes, counting from FIRST_WINDOW */
	bool ended_probed;
	int64_t watched_from_ns, watched_until_ns; /* the time in which probes should be on */
};

#define FOR_EACH_IMAGE(name, images) FOR_EACH_VALUE (struct image, name, images)

struct image *image_create(uint32_t id, pid_t pid, struct recording *recording);
void image_destroy(struct image *image);

void image_set_runtime(struct image *image, struct runtime_finder *finder,
		       const struct runtime *runtime);
/* For a forked child: it runs what its parent runs. */
void image_inherit(struct image *image, const struct image *parent);
/* What is still held becomes the final figure, and leaves the footprint. */
void image_end(struct image *image, int64_t time_ns);

/* After a pause: forgets where its threads were, and the memory that has been unmapped meanwhile.
 */
void image_resume(struct image *image, int64_t time_ns);
/* Goes on in another recording, as if it had just been attached to. */
void image_move(struct image *image, struct recording *recording);

/* The probes of a group, which may be none, and the module that they go in. */
const struct probe_set *image_probes(const struct image *image, enum probe_group group);
const struct module *image_probed_module(const struct image *image, enum probe_group group);
/* Whether the allocator probes have been off at any time since they first came on. */
bool image_has_had_gap(const struct image *image);

/* Makes the thread known on first use. */
struct image_thread *image_thread(struct image *image, uint32_t tid);
/* The tally for what belongs to the process, but to none of its code. */
struct tally *image_frameless_tally(struct image *image);
void image_name_thread(struct image *image, uint32_t tid, const char name[16]);
void image_end_thread(struct image *image, uint32_t tid, int64_t time_ns);

#endif
