#include "capture/sampled_threads.h"

#include <fcntl.h>
#include <unistd.h>

#include "capture/time_events.h"
#include "target/thread_stats.h"

/* A running thread may change its frames under us. */
#define WALK_TRIES 3
/* A thread that has no state after this long is most likely a library's, and is sought less often.
 */
#define EAGER_SEARCH_NS (100 * NS_PER_MS)
#define SEARCH_PAUSE_NS (100 * NS_PER_MS)

/* Where glibc and musl keep a thread's id in what pthread_self() points to. */
#ifdef __x86_64__
static const unsigned tid_offsets[] = { 0x2d0, 0x30 };
#else
static const unsigned tid_offsets[] = { 0xd0, 0x20 };
#endif

struct sampled_thread {
	pid_t tid, inner_tid;
	struct thread_files files;
	struct thread_stats stats;
	int64_t found_ns;
	int64_t kernel_owed_ns;   /* the kernel's share is known only later, and is charged to what
				     follows */
	uint64_t pthread, tstate; /* 0 while it is not known to run Python */
	struct tally *latest;
	struct tally *ran; /* where it was last seen running, and how */
	enum metric ran_as;
};

struct sampled_threads {
	struct image *image;
	int memory_fd;
	struct remote_walk *remote;
	GHashTable *threads; /* TID -> struct sampled_thread */
	int64_t searched_ns;
};

static void thread_destroy(void *thread)
{
	thread_files_close(&((struct sampled_thread *)thread)->files);
	g_free(thread);
}

struct sampled_threads *sampled_threads_create(struct image *image)
{
	struct sampled_threads *threads = g_new0(struct sampled_threads, 1);
	threads->image = image;
	threads->memory_fd = proc_open(image->pid, "mem", O_RDONLY);
	threads->threads = g_hash_table_new_full(NULL, NULL, NULL, thread_destroy);
	return threads;
}

void sampled_threads_destroy(struct sampled_threads *threads)
{
	if (!threads)
		return;
	g_hash_table_unref(threads->threads);
	close_fd(&threads->memory_fd);
	g_free(threads->remote);
	g_free(threads);
}

void sampled_threads_list(struct sampled_threads *threads, const GArray *tids, bool newborn)
{
	pid_t pid = threads->image->pid;
	for (guint i = 0; i < tids->len; i++) {
		pid_t tid = g_array_index(tids, pid_t, i);
		if (g_hash_table_contains(threads->threads, GINT_TO_POINTER(tid)))
			continue;
		struct sampled_thread *thread = g_new(struct sampled_thread, 1);
		*thread = (struct sampled_thread){ .tid = tid,
						   .inner_tid = thread_inner_id(pid, tid),
						   .files = thread_files_open(pid, tid),
						   .found_ns = now_ns() };
		if (!newborn)
			thread_stats_update(&thread->stats, &thread->files);
		g_hash_table_insert(threads->threads, GINT_TO_POINTER(tid), thread);
	}
}

bool sampled_threads_are_gone(const struct sampled_threads *threads)
{
	char nothing = 0;
	return pread(threads->memory_fd, &nothing, 1, 0) ==
	       0; /* while it lives, that is an error */
}

void sampled_threads_forget_stacks(struct sampled_threads *threads)
{
	FOR_EACH_VALUE (struct sampled_thread, thread, threads->threads)
		thread->latest = thread->ran = NULL;
	g_clear_pointer(&threads->remote, g_free);
}

/* The interpreter knows its threads as pthreads, and the kernel by their ids. */
static void match_thread_states(struct sampled_threads *threads)
{
	g_autoptr(GHashTable) by_inner_tid = g_hash_table_new(NULL, NULL);
	FOR_EACH_VALUE (struct sampled_thread, thread, threads->threads)
		g_hash_table_insert(by_inner_tid, GINT_TO_POINTER(thread->inner_tid), thread);
	g_autoptr(GHashTable) states = remote_walk_thread_states(threads->remote);
	unsigned offset = tid_offsets[!threads->image->runtime.libc.is_glibc &&
				      threads->image->runtime.libc.module.file];
	GHashTableIter iterator;
	void *pthread = NULL;
	void *tstate = NULL;
	g_hash_table_iter_init(&iterator, states);
	while (g_hash_table_iter_next(&iterator, &pthread, &tstate)) {
		pid_t tid = 0;
		memory_read(threads->memory_fd, (uintptr_t)pthread + offset, &tid, sizeof(tid));
		struct sampled_thread *thread =
			g_hash_table_lookup(by_inner_tid, GINT_TO_POINTER(tid));
		if (thread && !thread->pthread) {
			thread->pthread = (uintptr_t)pthread;
			thread->tstate = (uintptr_t)tstate;
		}
	}
}

static void walk(struct sampled_threads *threads, struct sampled_thread *thread,
		 struct sampling_round *round)
{
	struct image *image = threads->image;
	bool eager =
		round->time_ns - thread->found_ns < EAGER_SEARCH_NS || thread->tid == image->pid;
	if (!thread->pthread &&
	    round->time_ns - threads->searched_ns > (eager ? 0 : SEARCH_PAUSE_NS)) {
		threads->searched_ns = round->time_ns;
		match_thread_states(threads);
	}
	struct event *event = remote_walk_frames(threads->remote, NULL, 0);
	for (int tries = 0; thread->pthread && tries < WALK_TRIES; tries++) {
		threads->remote->walk.tstate = thread->tstate;
		remote_walk_thread(threads->remote, thread->pthread);
		if (event->depth)
			thread->tstate = threads->remote->walk.tstate;
		if (!(event->flags & FLAG_UNREADABLE))
			break;
	}
	event->tid = (uint32_t)thread->tid;
	event->time_ns = (uint64_t)round->time_ns;
	thread->latest = stacks_resolve(image, event, round->losses);

	/* With no address to go by, a call instruction or a released GIL is the only sign of C
	 * code. */
	bool holds_gil = event->flags & FLAG_HOLDS_GIL;
	struct image_thread *known = image_thread(image, event->tid);
	if (event->depth)
		known->whereabouts = (struct whereabouts){ .tally = thread->latest,
							   .time_ns = round->time_ns,
							   .blocked = !thread->stats.runnable,
							   .holds_gil = holds_gil };
	if (thread->stats.runnable || !thread->ran) {
		thread->ran = thread->latest;
		thread->ran_as =
			holds_gil && !image->runtime.interpreter->version->calls_c[event->opcode]
				? PYTHON_SEC
				: NATIVE_SEC;
	}
}

static void add_wait(struct image *image, struct tally *tally, int64_t wait_ns)
{
	tally->figures.of[WAIT_SEC] += (double)wait_ns / NS_PER_SEC;
	recording_add_activity(image->recording, tally, ACTIVITY_WAITING, image->clock_ns - wait_ns,
			       wait_ns);
}

/* Returns the CPU time that it charged, or -1 if the thread has gone. */
static int64_t sample_thread(struct sampled_threads *threads, struct sampled_thread *thread,
			     struct sampling_round *round)
{
	struct image *image = threads->image;
	struct thread_stats before = thread->stats;
	enum thread_news news = thread_stats_update(&thread->stats, &thread->files);
	if (news == THREAD_GONE)
		return -1;
	/* A thread may have gone to sleep before its state was found, and never move again. */
	if (news == THREAD_MOVED || !thread->latest || !thread->latest->stack->depth) {
		walk(threads, thread, round);
		if (!thread->latest->thread->task.name[0] ||
		    strcmp(before.name, thread->stats.name) != 0)
			image_name_thread(image, (uint32_t)thread->tid, thread->stats.name);
	}

	int64_t cpu_ns = MAX(thread->stats.cpu_ns - before.cpu_ns, 0);
	thread->kernel_owed_ns += MAX(thread->stats.kernel_ns - before.kernel_ns, 0);
	int64_t kernel_ns = MIN(thread->kernel_owed_ns, cpu_ns);
	thread->kernel_owed_ns -= kernel_ns;
	if (cpu_ns) {
		time_add_cpu(image, thread->ran, KERNEL_SEC, kernel_ns, false);
		time_add_cpu(image, thread->ran, thread->ran_as, cpu_ns - kernel_ns, false);
	}

	round->running += thread->stats.runnable;
	if (round->count_waits && thread->stats.runnable) {
		round->queued = thread->latest;
		round->queued_ns = MAX(thread->stats.queued_ns - before.queued_ns, 0);
		add_wait(image, thread->latest, round->queued_ns);
	} else if (round->count_waits) {
		add_wait(image, thread->latest,
			 MIN(round->length_ns, MAX(round->time_ns - thread->found_ns, 0)));
		if (thread->latest->stack->depth)
			g_ptr_array_add(round->waiting, thread->latest);
	}
	return cpu_ns;
}

int64_t sampled_threads_sample(struct sampled_threads *threads, struct sampling_round *round)
{
	struct image *image = threads->image;
	image->clock_ns = round->time_ns;
	if (stacks_forget_old_code(image))
		g_clear_pointer(&threads->remote, g_free);
	if (!threads->remote)
		threads->remote = stacks_open_walk(image, threads->memory_fd);

	int64_t charged_ns = 0;
	GHashTableIter iterator;
	struct sampled_thread *thread = NULL;
	g_hash_table_iter_init(&iterator, threads->threads);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&thread)) {
		int64_t cpu_ns = sample_thread(threads, thread, round);
		charged_ns += MAX(cpu_ns, 0);
		if (cpu_ns < 0) {
			image_end_thread(image, (uint32_t)thread->tid, round->time_ns);
			g_hash_table_iter_remove(&iterator);
		}
	}
	return charged_ns;
}
