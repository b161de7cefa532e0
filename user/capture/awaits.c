#include "capture/awaits.h"

#include <fcntl.h>

#include "capture/stacks.h"

/* With more tasks than this, a random choice of them stands for all. */
#define MAX_TASKS_PER_SAMPLE 256
#define LOCATE_PAUSE_NS (25 * NS_PER_MS)
#define MAX_LOCATE_PAUSE_NS NS_PER_SEC

static void charge_task(struct image *image, struct remote_walk *remote,
			const struct object_reader *reader, const struct suspended_task *task,
			struct await_weight weight)
{
	/* A task that resumes under us can leave a frame unreadable; that is no lost sample. */
	struct stack_losses ignored = { 0 };
	struct event *event = remote_walk_frames(remote, task->frames, task->depth);
	if (event->flags & FLAG_UNREADABLE)
		return;
	event->tid = (uint32_t)image->pid;
	struct tally *tally = stacks_resolve(image, event, &ignored);
	if (recording_await(tally, weight))
		recording_name_task(tally, asyncio_task_name(reader, &image->runtime, task->name));
}

bool awaits_sample(struct image *image, struct runtime_finder *finder, GRand *random)
{
	int64_t time_ns = now_ns();
	if (!image->uses_asyncio || image->watched_until_ns || time_ns < image->next_locate_ns)
		return false;
	SCOPED_FD int memory_fd = proc_open(image->pid, "mem", O_RDONLY);
	struct object_reader reader = { memory_fd, image->runtime.interpreter->version->minor,
					&image->config.layout };
	int64_t since_ns = image->awaits_sampled_ns ? time_ns - image->awaits_sampled_ns : 0;
	image->awaits_sampled_ns = time_ns;
	if (!asyncio_locate(&image->asyncio, &reader, finder, image->pid)) {
		image->next_locate_ns = time_ns + CLAMP((time_ns - image->born_ns) / 16,
							LOCATE_PAUSE_NS, MAX_LOCATE_PAUSE_NS);
		return false;
	}

	g_autoptr(GArray) tasks = asyncio_list_tasks(&image->asyncio, &reader);
	guint chosen = MIN(tasks->len, MAX_TASKS_PER_SAMPLE);
	if (!chosen)
		return false;
	struct await_weight weight = { .sample_ns = time_ns,
				       .seconds = (double)since_ns / NS_PER_SEC,
				       .tasks = (double)tasks->len / chosen };
	g_autofree struct remote_walk *remote = stacks_open_walk(image, memory_fd);
	for (guint i = 0; i < chosen; i++) {
		/* One from each stretch of the list, at random, so that no pattern in it can bias
		 * us. */
		int first = (int)((uint64_t)i * tasks->len / chosen);
		int end = (int)((uint64_t)(i + 1) * tasks->len / chosen);
		uint64_t handle =
			g_array_index(tasks, uint64_t, g_rand_int_range(random, first, end));
		struct suspended_task task;
		if (asyncio_read_task(&image->asyncio, &reader, &image->runtime, handle, &task))
			charge_task(image, remote, &reader, &task, weight);
	}
	return chosen < tasks->len;
}
