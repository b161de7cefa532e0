/*
 * Samples the threads of one Python process from user space, without stopping them. The scheduler's
 * own counters say how much time passed on and off the CPU; the samples say only where.
 */
#ifndef SCALENE_CAPTURE_SAMPLED_THREADS_H
#define SCALENE_CAPTURE_SAMPLED_THREADS_H

#include "capture/stacks.h"

struct sampled_threads;

struct sampled_threads *sampled_threads_create(struct image *image);
void sampled_threads_destroy(struct sampled_threads *threads);

/* Takes up the threads that are new. What they did before counts if they are `newborn`. */
void sampled_threads_list(struct sampled_threads *threads, const GArray *tids, bool newborn);
/* Whether the process has left the memory that is being read, by an exec or its exit. */
bool sampled_threads_are_gone(const struct sampled_threads *threads);
/* Lets go of every tally. */
void sampled_threads_forget_stacks(struct sampled_threads *threads);

/* One look at every process. */
struct sampling_round {
	int64_t time_ns, length_ns;
	bool count_waits;
	struct stack_losses *losses;
	GPtrArray *waiting;   /* gains the tally of each thread that is asleep in Python code */
	unsigned running;     /* counts the threads that are not asleep */
	struct tally *queued; /* the last of those, and how long it waited for a CPU */
	int64_t queued_ns;
};
/* Returns the CPU time that it charged. */
int64_t sampled_threads_sample(struct sampled_threads *threads, struct sampling_round *round);

#endif
