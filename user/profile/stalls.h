/* Where an event loop was kept from running. */
#ifndef SCALENE_PROFILE_STALLS_H
#define SCALENE_PROFILE_STALLS_H

#include "util/util.h"

/* A pause this long is a stall of an event loop, or a long collection. */
#define LONG_PAUSE_NS (100 * NS_PER_MS)
/* Past this many rows, new lines share one that has no file. */
#define MAX_STALLS 1000

/* These do not overlap. What is left of a stall is time in which the thread waited for a CPU. */
enum stall_cause {
	STALL_BLOCKED,
	STALL_COMPUTED,
	STALL_COLLECTED,
	STALL_GIL,
	STALL_CAUSES,
};

struct stall_cause_words {
	const char *name, *field; /* in the JSON */
};
extern const struct stall_cause_words stall_cause_words[STALL_CAUSES];

struct stall_sums {
	uint64_t count; /* 0 if the only one was counted in an earlier interval */
	double total_sec, longest_sec;
	double seconds[STALL_CAUSES];
};

/* All the stalls that are put down to one line. */
struct stall {
	char *file, *function; /* empty if there is no line */
	uint32_t line;
	struct stall_sums sums;
	GArray *frames; /* of its heaviest stack, as in struct stack */
};

/* An array of struct stall, which frees what they hold. */
GArray *stalls_create(void);
/* The most time first. */
void stalls_sort(GArray *stalls);

void stall_sums_add(struct stall_sums *sum, const struct stall_sums *more);
enum stall_cause stall_main_cause(const struct stall_sums *sums);

#endif
