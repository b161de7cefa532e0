/* One process from a fork or exec to its next exec or exit, and the threads in it. */
#ifndef SCALENE_CAPTURE_IMAGE_H
#define SCALENE_CAPTURE_IMAGE_H

#include "cpython/code_table.h"
#include "cpython/runtime.h"
#include "profile/ledger.h"
#include "profile/recording.h"

enum probe_group {
	GROUP_ALLOCATIONS,
	GROUP_COPIES,
	PROBE_GROUPS,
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
	int64_t on_ns;      /* in all, up to changed_ns */
};

struct image_thread {
	struct recorded_task *row;
	struct tally *waits[WAIT_SLOTS];
	uint64_t resized_bytes; /* the old size of the block that realloc is working on */
};

struct image {
	uint32_t id;
	pid_t pid;
	int64_t born_ns;
	int64_t ended_ns; /* 0 while it lives */
	/* When to look for an interpreter in it; 0 once it has one, or one that we refuse. */
	int64_t next_search_ns;

	/* The rest is set once it runs a supported interpreter, and `codes` shows that it does. */
	struct code_table *codes;
	struct code_table *older_codes; /* from before the last change of config.code_salt */
	struct runtime runtime;
	struct image_config config;
	struct filesystem *filesystem;
	char *command;
	char *launchers;
	GArray *file_code; /* struct mapping; kept only to tell the JIT's code from extensions */
	int64_t file_code_ns;

	struct recording *recording;
	struct recorded_task *row; /* NULL until it has something to show */
	GHashTable *threads;       /* TID -> struct image_thread */
	struct ledger *ledger;
	int64_t clock_ns; /* the time of the event in hand */

	struct attachment attachments[PROBE_GROUPS];
	int64_t watched_from_ns, watched_until_ns; /* the time in which probes should be on */
};

struct image *image_create(uint32_t id, pid_t pid, struct recording *recording);
void image_destroy(struct image *image);

void image_set_runtime(struct image *image, const struct runtime *runtime);
/* For a forked child: it runs what its parent runs. */
void image_inherit(struct image *image, const struct image *parent);
/* What is still held becomes the final figure, and leaves the footprint. */
void image_end(struct image *image, int64_t time_ns);

/* Makes the thread known on first use. */
struct image_thread *image_thread(struct image *image, uint32_t tid);
void image_end_thread(struct image *image, const struct event *event);

#endif
