/*
 * Drives a real capture with made events, a made clock and made memory. It needs no root. Only the
 * runtime is real: that of an interpreter which waits beside the test.
 */
#ifndef SCALENE_TESTS_CAPTURE_REPLAY_H
#define SCALENE_TESTS_CAPTURE_REPLAY_H

#include <criterion/criterion.h>

#include "capture/capture.h"
#include "capture/probe_windows.h"

/* Above any that Linux gives out, so /proc has nothing under it. */
#define FIRST_PID 5000000
#define MAIN_THREAD FIRST_PID
#define PERIOD_NS NS_PER_MS
#define MB (UINT64_C(1) << 20)

/* Each has one function, whose lines are 2 to MADE_LINES. */
#define APP "/made/app.py"
#define LIBRARY "/made/site-packages/library.py"
#define IMPORTLIB "<frozen importlib._bootstrap>"
#define MADE_LINES 100

struct replay {
	struct capture *capture;
	struct process *process; /* the one that events go to */
	int64_t now_ns;
	int64_t resident_bytes;                 /* of every process */
	int64_t proportional_bytes;             /* the same, with shared pages divided */
	int64_t absent_bytes;                   /* of every span that is looked at */
	int64_t faults;                         /* of every process */
	GArray *mappings;                       /* of every process */
	enum runtime_search (*look)(pid_t pid); /* what a search finds; NULL for Python */
	double coverage; /* what the made tracer says of the allocator's probes */
};
extern struct replay replay;

/* Attaches to FIRST_PID. Use these as a suite's .init and .fini. */
void replay_start(void);
void replay_stop(void);

/* Moves the clock on, and lets the capture do what is due. */
void replay_wait(int64_t duration_ns);
void replay_write(uint64_t address, uint64_t word);
void replay_switch(bool on);
/* Returns NULL once it has been forgotten. */
struct process *replay_find(uint32_t id);

/* A stack of lines, innermost first and ended by 0. Negative ones are in LIBRARY. */
#define IN_IMPORTLIB INT_MAX
#define AT(...) ((const int[]){ __VA_ARGS__, 0 })
/* Makes another function in the process that events go to. Returns its frame, for a stack. */
int replay_function(const char *file, const char *name);
/* Sets the event's process, and its thread and time unless it has them. `stack` may be NULL. */
void replay_send(struct event event, const int *stack);

/* Each tick moves the clock on by a period. */
void replay_ticks(int count, struct event tick, const int *stack);
struct event python_tick(void);
struct event library_tick(void);
/* A block with glibc's header, which the made memory then has too. */
void replay_malloc(uint64_t address, uint64_t size, const int *stack);
void replay_free(uint64_t address, uint64_t size, bool seen);
void replay_memory(enum event_kind kind, uint64_t address, uint64_t size, const int *stack);
/* Each returns the process that follows. Forks get the next PID. */
struct process *replay_fork(void);
struct process *replay_exec(void);
void replay_exit(void);

/* These last until replay_stop(). */
const struct profile *replay_snapshot(void);
const struct profile *replay_rotate(void);
const struct profile *replay_finish(void);

/* 0 if the line has no row. */
double figure_at(const struct profile *profile, int line, enum metric metric);
uint64_t loss_of(const struct profile *profile, const char *cause);
bool has_note(const struct profile *profile, const char *text);

#define expect_figure(profile, line, metric, expected)                                             \
	cr_expect_float_eq(figure_at(profile, line, metric), expected, 2e-6,                       \
			   "line %d has %f of %s, not %f", line, figure_at(profile, line, metric), \
			   metric_table[metric].name, (double)(expected))

#endif
