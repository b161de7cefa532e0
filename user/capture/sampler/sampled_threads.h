/*
 * Samples the threads of one Python process from user space, without stopping them. The scheduler's
 * own counters say how much time passed on and off the CPU; the samples say only where.
 */
#ifndef SCALENE_CAPTURE_SAMPLER_SAMPLED_THREADS_H
#define SCALENE_CAPTURE_SAMPLER_SAMPLED_THREADS_H

#include "capture/process.h"

struct sampled_threads;

struct sampled_threads *sampled_threads_create(struct process *process);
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
	GPtrArray *waiting;   /* gains the tally of each thread that is asleep in Python code */
	unsigned running;     /* counts the threads that are not asleep */
	struct tally *queued; /* the last of those, and how long it waited for a CPU */
	int64_t queued_ns;
};
/* Returns the CPU time that it charged. */
int64_t sampled_threads_sample(struct sampled_threads *threads, struct sampling_round *round);

struct thread_place {
	struct tally *tally;
	bool is_asleep; /* for all the time that it took to read its stack */
	bool waits_for_gil;
};

/* What a thread has done since it was last looked at. */
struct thread_look {
	pid_t tid;
	struct thread_place before, now; /* the same at the first look */
	int64_t known_for_ns;
	int64_t cpu_ns, queued_ns;
	uint64_t turns;
};
/* For a method that counts CPU time and follows threads itself. It charges nothing. */
void sampled_threads_look(struct sampled_threads *threads, int64_t time_ns,
			  void (*visit)(void *context, const struct thread_look *look),
			  void *context);

#endif
