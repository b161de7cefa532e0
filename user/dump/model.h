/* Where the threads and tasks of one process were. Its text is valid UTF-8, but not yet printable.
 */
#ifndef SCALENE_DUMP_MODEL_H
#define SCALENE_DUMP_MODEL_H

#include "cpython/asyncio.h"
#include "target/thread_state.h"

struct dump_variable {
	const char *name, *value;
};

struct dump_frame {
	const char *function, *file;
	uint32_t line;
	GArray *variables; /* struct dump_variable; NULL unless they were asked for */
	uint64_t address;
	uint64_t word; /* the walker's, for its code and its instruction */
};

enum stack_end {
	STACK_COMPLETE,
	STACK_TOO_DEEP,
	STACK_UNREADABLE,
	STACK_IS_ON_THREAD, /* of a task that is running */
};

struct dump_stack {
	GArray *frames; /* struct dump_frame, innermost first */
	enum stack_end end;
};

struct dump_c_frame {
	const char *function, *library;
};

struct dump_lock {
	uint64_t address;
	bool is_reentrant;
	const char *name;           /* NULL if no variable was found that has it */
	struct dump_thread *holder; /* NULL if that is not known */
	const char *taken_in;       /* the holder's function with the `with`, or NULL */
	bool is_abandoned;          /* its owner no longer runs Python code */
};

enum wait_kind {
	WAIT_UNKNOWN,
	WAIT_LOCK,
	WAIT_JOIN,
	WAIT_CONDITION,
};

struct dump_wait {
	enum wait_kind kind;
	bool has_timeout;
	struct dump_lock *lock;
	struct dump_thread *joined;
};

enum gil_role {
	GIL_NEITHER,
	GIL_HOLDS,
	GIL_WANTS,
};

struct dump_thread {
	pid_t tid;
	uint64_t pthread; /* 0 if it runs no Python code */
	uint64_t object;  /* its threading.Thread, or 0 */
	const char *name; /* that object's, or NULL */
	bool is_daemon;
	struct thread_state state;
	bool was_still; /* while it was read */
	enum gil_role gil;
	uint64_t gil_address;
	struct dump_stack stack;
	GArray *c_frames; /* struct dump_c_frame, innermost first; NULL if they were not read */
	bool c_frames_are_complete;
	struct dump_wait wait;
	GPtrArray *held; /* struct dump_lock */
};

struct dump_task {
	uint64_t address;
	const char *name; /* may be NULL */
	enum task_state state;
	struct dump_stack stack;
	const char *awaited_type; /* NULL if it awaits nothing */
	GPtrArray
		*awaited_tasks; /* struct dump_task: the one that it awaits, or those it gathers */
};

struct dump_process {
	pid_t pid, parent;
	const char *interpreter;
	GPtrArray *command;
	GPtrArray *threads, *tasks, *locks;
	GPtrArray *deadlocks; /* each is an array of threads that wait for the next, in a cycle */
	unsigned unread_threads, unread_tasks;
	GPtrArray *notes;
	GStringChunk *strings;
};

struct dump_process *dump_process_create(pid_t pid);
void dump_process_destroy(struct dump_process *process);
/* Returns a valid copy that lasts as long as the process. NULL gives NULL. */
const char *dump_keep(struct dump_process *process, const char *text);
void dump_note(struct dump_process *process, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The process owns what these add. */
struct dump_thread *dump_add_thread(struct dump_process *process, pid_t tid);
struct dump_task *dump_add_task(struct dump_process *process);
struct dump_lock *dump_add_lock(struct dump_process *process, uint64_t address);

static inline struct dump_frame *dump_frame_at(const struct dump_stack *stack, guint index)
{
	return &g_array_index(stack->frames, struct dump_frame, index);
}

/* The thread that must act before this one can go on, or NULL if that is not known. */
struct dump_thread *dump_blocker(const struct dump_thread *thread);
/* Such as "waiting". */
const char *dump_task_state(const struct dump_task *task);

#endif
