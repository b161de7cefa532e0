/* The rows of processes and threads, and the threads' timelines. */
#ifndef SCALENE_RECORDING_RECORDED_TASKS_H
#define SCALENE_RECORDING_RECORDED_TASKS_H

#include "profile/termination.h"
#include "recording/activity.h"
#include "recording/holding.h"

/* Brief tasks get no more rows after this many, so that some are left for those that last. */
#define MAX_BRIEF_PROCESSES 512
#define MAX_BRIEF_THREADS 2048
#define LASTING_NS (2 * NS_PER_SEC)

struct recorded_task {
	uint32_t id;    /* 0 for a row that many share */
	uint32_t index; /* among the processes, or the threads */
	char *name;
	char *given_name; /* by threading or multiprocessing; or NULL */
	bool is_child;    /* of a process: it descends from another that runs Python */
	struct termination termination;     /* of a process */
	struct recorded_task *process;      /* NULL for a process */
	struct recorded_task *many_threads; /* of a process: the row that late threads share */
	struct recorded_task *folded_into;  /* of a process: the thread that shows its figures */
	struct holding holding;
	struct holding resident;   /* of a process: anonymous and shared, by the kernel's count */
	struct activity *activity; /* a thread's timeline, or NULL */
};

struct recorded_tasks {
	GPtrArray *processes, *threads;
	unsigned brief_processes, brief_threads, timelines;
	struct recorded_task *many_processes; /* the row that late processes share */
};

struct recorded_tasks *recorded_tasks_create(void);
void recorded_tasks_destroy(struct recorded_tasks *tasks);

/* These may return a shared row. A task is `lasting` after LASTING_NS. */
struct recorded_task *recorded_tasks_add_process(struct recorded_tasks *tasks, uint32_t pid,
						 const char *command, bool lasting);
struct recorded_task *recorded_tasks_add_thread(struct recorded_tasks *tasks,
						struct recorded_task *process, uint32_t tid,
						bool lasting);
struct recorded_task *recorded_tasks_shared_thread(struct recorded_tasks *tasks,
						   struct recorded_task *process);
void recorded_tasks_end_thread(struct recorded_tasks *tasks, struct recorded_task *thread,
			       bool is_first, int64_t life_ns);
/* Returns NULL if the thread can have none. */
struct activity *recorded_tasks_timeline(struct recorded_tasks *tasks,
					 struct recorded_task *thread);

/* These leave a shared row as it is. */
void recorded_task_rename(struct recorded_task *thread, const char name[16]);
void recorded_task_give_name(struct recorded_task *task, const char *name);
void recorded_task_set_child(struct recorded_task *process, bool is_child);
void recorded_task_set_termination(struct recorded_task *process, struct termination termination);
void recorded_task_set_resident(struct recorded_task *process, int64_t bytes, int64_t run_ns);
void recorded_task_fold(struct recorded_task *process, struct recorded_task *into_thread);

#endif
