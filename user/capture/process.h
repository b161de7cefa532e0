/*
 * One process from a fork or exec to its next exec or exit, and the threads in it. What is measured
 * of them is in the states of the sources.
 */
#ifndef SCALENE_CAPTURE_PROCESS_H
#define SCALENE_CAPTURE_PROCESS_H

#include "capture/context.h"
#include "cpython/objects.h"
#include "target/thread_state.h"

/* A fork of a program that is not Python will most likely exec within this time. */
#define EXEC_DELAY_NS (50 * NS_PER_MS)

/* Those further up are not known. */
#define MAX_ANCESTORS 6

struct thread {
	uint32_t tid;
	int64_t first_seen_ns;
	struct recorded_task *row;
	struct states states;
};

struct process {
	struct context *context;
	uint32_t id; /* unlike a PID, it is never reused */
	pid_t pid;
	bool forked;
	uint32_t parent; /* the process that it was forked from, if that runs Python; or 0 */
	int64_t born_ns;
	int64_t ended_ns;        /* 0 while it lives */
	int64_t leader_ended_ns; /* the same for its first thread */
	int64_t clock_ns;        /* the time of the event in hand */
	struct termination termination;
	struct states states;

	bool runs_python;               /* the rest is set once it does */
	pid_t ancestors[MAX_ANCESTORS]; /* its parent first */
	bool is_child;                  /* one of them runs Python, and is followed */
	struct runtime runtime;
	int64_t finalized_ns; /* since when its interpreter is shutting down or gone; or 0 */
	uint32_t finalizing_tid;
	struct filesystem *filesystem;
	char *command;
	char *launchers;
	struct native_process *native;
	struct recorded_task *row; /* NULL until it has something to show */
	GHashTable *threads;       /* TID -> struct thread */
};

#define FOR_EACH_PROCESS(name, table) FOR_EACH_VALUE (struct process, name, table)

struct process *process_create(struct context *context, uint32_t id, pid_t pid);
void process_destroy(struct process *process);

/* Only before it runs Python. */
void process_set_context(struct process *process, struct context *context);
void process_set_runtime(struct process *process, const struct runtime *runtime);
/* A forked child runs what its parent runs. `parent` is NULL if that is not Python. */
void process_set_parent(struct process *process, const struct process *parent);
void process_set_child(struct process *process);
void process_set_termination(struct process *process, struct termination termination);
/* A time of 0 says that its interpreter has started again. */
void process_set_finalized(struct process *process, int64_t time_ns, uint32_t tid);
void process_set_clock(struct process *process, int64_t time_ns);
void process_end(struct process *process);
/* Forgets its states and its threads'. At a rotation they also get new rows. */
void process_forget(struct process *process, enum occasion occasion);

/* Whether it runs Python and has not ended. */
bool process_is_alive(const struct process *process);
/* The same, and its interpreter is not shutting down. */
bool process_is_running(const struct process *process);
/* 0 for itself, 1 for its parent and so on; -1 if it does not descend from `other`. */
int process_generations_below(const struct process *process, const struct process *other);
/* The time of the event in hand, by the profile's clock. */
int64_t process_run_ns(const struct process *process);

/* Returns a descriptor for memory_read(), or -1. */
int process_open_memory(const struct process *process);
struct object_reader process_object_reader(const struct process *process, int memory_fd);
/* Whether its memory can be read, and shows no interpreter that is shutting down. */
bool process_shows_interpreter_up(const struct process *process, int memory_fd);
/* Whether a thread in that state waits for the GIL of its main interpreter. */
bool process_waits_for_gil(const struct process *process, const struct thread_state *state);
/* Its files, as it sees them now. */
struct filesystem *process_filesystem(struct process *process);

/* Makes the thread known on first use. */
struct thread *process_thread(struct process *process, uint32_t tid);
/* The same for its own row. */
struct recorded_task *process_own_row(struct process *process);
/* The tally for what belongs to the process, but to none of its code. */
struct tally *process_frameless_tally(struct process *process);
/* The tally in the current recording for one of the last. Accepts NULL. */
struct tally *process_carry_tally(const struct process *process, const struct thread *thread,
				  const struct tally *old);
void process_name_thread(struct process *process, uint32_t tid, const char name[16]);
void process_end_thread(struct process *process, uint32_t tid, int64_t time_ns);

#endif
