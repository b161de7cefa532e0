/* The rows of processes and threads, and the threads' timelines. */
#include "profile/recording.h"

#define MAX_TIMELINES 512
/* Once there are this many, a brief thread gives its timeline back as it ends. */
#define PLENTY_OF_TIMELINES 64

static struct recorded_task *add_task(GPtrArray *tasks, uint32_t id, const char *name)
{
	struct recorded_task *task = g_new0(struct recorded_task, 1);
	task->task.id = id;
	task->task.name = g_utf8_make_valid(name, -1);
	g_ptr_array_add(tasks, task);
	return task;
}

struct recorded_task *recording_add_process(struct recording *recording, uint32_t pid,
					    const char *command, bool lasting)
{
	if (recording->processes->len < MAX_PROCESS_ROWS &&
	    (lasting || recording->brief_processes < MAX_BRIEF_PROCESSES))
		return add_task(recording->processes, pid, command);
	if (!recording->many_processes)
		recording->many_processes =
			add_task(recording->processes, 0, "(further processes)");
	return recording->many_processes;
}

struct recorded_task *recording_add_thread(struct recording *recording,
					   struct recorded_task *process, uint32_t tid,
					   bool lasting)
{
	bool has_room = process->task.id && recording->threads->len < MAX_THREAD_ROWS &&
			(lasting || tid == process->task.id ||
			 recording->brief_threads < MAX_BRIEF_THREADS);
	if (!has_room && process->many_threads)
		return process->many_threads;
	struct recorded_task *thread =
		has_room ? add_task(recording->threads, tid, "")
			 : add_task(recording->threads, 0, "(further threads)");
	thread->process = process;
	if (!has_room)
		process->many_threads = thread;
	return thread;
}

void recording_end_thread(struct recording *recording, struct recorded_task *thread, bool is_first,
			  int64_t life_ns)
{
	if (!thread->task.id || life_ns >= LASTING_NS)
		return;
	recording->brief_threads++;
	recording->brief_processes += is_first;
	if (thread->activity && recording->timelines > PLENTY_OF_TIMELINES) {
		g_clear_pointer(&thread->activity, g_free);
		recording->timelines--;
	}
}

void recording_add_activity(struct recording *recording, struct tally *tally,
			    enum thread_activity what, int64_t from_ns, int64_t duration_ns)
{
	struct recorded_task *thread = tally->thread;
	if (!thread->activity && thread->task.id && recording->timelines < MAX_TIMELINES) {
		thread->activity = activity_create();
		recording->timelines++;
	}
	if (thread->activity)
		activity_add(thread->activity, what, tally, recording_time(recording, from_ns),
			     duration_ns);
}
