/* Finds leaks from one interval to the next, by what each line holds at their ends. */
#ifndef SCALENE_CAPTURE_SOURCES_SLOW_LEAKS_H
#define SCALENE_CAPTURE_SOURCES_SLOW_LEAKS_H

#include "capture/process.h"

/* What a tally or a line has in RAM. */
struct holdings {
	double bytes, variance;
	/* Parts of it. */
	double page_bytes;      /* whose owner is a guess */
	double unwatched_bytes; /* that were there while the probes were off */
	double reusable_bytes;  /* that a free list may have handed on */
};
void holdings_add(struct holdings *sum, const struct holdings *more);

/* What one process holds now. */
struct stock {
	GHashTable *by_tally; /* struct tally -> struct holdings */
	double resident_bytes;
	double arena_bytes; /* that we saw it map, and that are on no line */
};

/* Adds what past intervals show. The last stock before a rotation becomes a part of them. */
void slow_leaks_judge(struct process *process, const struct stock *stock, struct profile *remarks,
		      struct corrections *corrections);

#endif
