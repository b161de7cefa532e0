/* Finds the asyncio tasks of a running target, and where each is suspended. */
#ifndef SCALENE_CPYTHON_ASYNCIO_H
#define SCALENE_CPYTHON_ASYNCIO_H

#include "cpython/objects.h"
#include "cpython/runtime.h"

#define MAX_TASKS 1000000
#define MAX_AWAIT_DEPTH 128

/* Starts zeroed. */
struct asyncio {
	bool found;
	uint64_t task_set; /* up to 3.13: a set of weak references */
	struct {
		uint64_t node, in_interpreter, in_thread;
	} lists;              /* from 3.14: offsets for the linked lists of tasks */
	unsigned coro_offset; /* in a task; 0 until one has been seen */
};

/* Returns false until the target has imported asyncio. */
bool asyncio_locate(struct asyncio *asyncio, const struct object_reader *reader,
		    struct runtime_finder *finder, pid_t pid);

/* Returns an array of uint64_t, with a handle for each task. */
GArray *asyncio_list_tasks(const struct asyncio *asyncio, const struct object_reader *reader);

struct suspended_task {
	uint64_t name;      /* an object, for asyncio_task_name() */
	uint64_t innermost; /* the last coroutine or generator that was met */
	unsigned depth;
	uint64_t frames[MAX_AWAIT_DEPTH]; /* outermost first */
};

/* Returns false if the task is running, finished or not yet started. */
bool asyncio_read_task(struct asyncio *asyncio, const struct object_reader *reader,
		       const struct runtime *runtime, uint64_t handle, struct suspended_task *task);
/* False if it has resumed meanwhile, so that its frames may be of a line that awaits nothing. */
bool asyncio_is_still_suspended(const struct object_reader *reader,
				const struct suspended_task *task);

enum task_state {
	TASK_WAITING,
	TASK_READY, /* suspended, and due to run again */
	TASK_RUNNING,
	TASK_NEW,
	TASK_DONE,
	TASK_UNREADABLE,
};

struct inspected_task {
	uint64_t address;
	uint64_t awaited;            /* a future or another task, or 0 */
	struct suspended_task stack; /* only its outermost frame, if it is running or new */
};

/* Slower, but for a task in any state. */
enum task_state asyncio_inspect_task(struct asyncio *asyncio, const struct object_reader *reader,
				     const struct runtime *runtime, uint64_t handle,
				     struct inspected_task *task);

/* May return NULL. */
char *asyncio_task_name(const struct object_reader *reader, const struct runtime *runtime,
			uint64_t name);

#endif
