#include "capture/sampler/sampled_threads.h"

#include <unistd.h>

#include "capture/sources/contention.h"
#include "capture/sources/generated_code.h"
#include "capture/sources/pool_workers.h"
#include "capture/sources/stacks.h"
#include "capture/sources/stalls.h"
#include "capture/sources/ticks.h"
#include "capture/sources/workers.h"
#include "target/thread_stats.h"
#include "util/descriptors.h"

/* A thread that has no state after this long is most likely a library's, and is sought less often.
 */
#define EAGER_SEARCH_NS (100 * NS_PER_MS)
#define SEARCH_PAUSE_NS (100 * NS_PER_MS)

struct sampled_thread {
	pid_t tid, inner_tid;
	struct thread_files files;
	struct thread_stats stats;
	int64_t found_ns;
	int64_t kernel_owed_ns;   /* the kernel's share is known only later, and is charged to what
				     follows */
	uint64_t pthread, tstate; /* 0 while it is not known to run Python */
	uint64_t root;            /* for remote_walk_running_thread() */
	struct tally *latest;
	struct event walk; /* that found it there */
	struct tally *ran; /* where it was last seen running, and how */
	enum metric ran_as;
	struct thread_place place; /* at the last look */
};

struct sampled_threads {
	struct process *process;
	int memory_fd; /* -1 until it has a thread */
	struct remote_walk *remote;
	GHashTable *threads; /* TID -> struct sampled_thread */
	int64_t searched_ns;
};

static void thread_destroy(void *thread)
{
	thread_files_close(&((struct sampled_thread *)thread)->files);
	g_free(thread);
}

struct sampled_threads *sampled_threads_create(struct process *process)
{
	struct sampled_threads *threads = g_new0(struct sampled_threads, 1);
	threads->process = process;
	threads->memory_fd = -1;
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
	pid_t pid = threads->process->pid;
	for (guint i = 0; i < tids->len; i++) {
		pid_t tid = g_array_index(tids, pid_t, i);
		if (g_hash_table_contains(threads->threads, GINT_TO_POINTER(tid)))
			continue;
		if (descriptors_are_short()) {
			g_autofree char *remedy = descriptor_limit_remedy();
			profile_add_note(threads->process->context->remarks,
					 "Some threads were not sampled: %s.", remedy);
			return;
		}
		if (threads->memory_fd < 0)
			threads->memory_fd = process_open_memory(threads->process);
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
		thread->latest = thread->ran = thread->place.tally = NULL;
	g_clear_pointer(&threads->remote, g_free);
}

static void match_thread_states(struct sampled_threads *threads)
{
	g_autoptr(GHashTable) known =
		remote_walk_python_threads(threads->remote, &threads->process->runtime.libc);
	FOR_EACH_VALUE (struct sampled_thread, thread, threads->threads) {
		const struct python_thread *found =
			g_hash_table_lookup(known, GINT_TO_POINTER(thread->inner_tid));
		if (found && !thread->pthread) {
			thread->pthread = found->pthread;
			thread->tstate = found->tstate;
		}
	}
}

/* Since its figures were read. */
static bool has_moved(const struct sampled_thread *thread)
{
	struct thread_stats later = thread->stats;
	thread_stats_update(&later, &thread->files);
	return later.runnable || later.turns != thread->stats.turns;
}

static void walk(struct sampled_threads *threads, struct sampled_thread *thread,
		 struct sampling_round *round)
{
	struct process *process = threads->process;
	bool eager =
		round->time_ns - thread->found_ns < EAGER_SEARCH_NS || thread->tid == process->pid;
	if (!thread->pthread &&
	    round->time_ns - threads->searched_ns > (eager ? 0 : SEARCH_PAUSE_NS)) {
		threads->searched_ns = round->time_ns;
		match_thread_states(threads);
	}
	struct event *event = remote_walk_frames(threads->remote, NULL, 0);
	if (thread->pthread) {
		threads->remote->walk.tstate = thread->tstate;
		remote_walk_running_thread(threads->remote, thread->pthread, &thread->root);
		if (event->depth)
			thread->tstate = threads->remote->walk.tstate;
	}
	event->tid = (uint32_t)thread->tid;
	event->time_ns = (uint64_t)round->time_ns;
	thread->latest = stacks_resolve(process, event);
	thread->walk = *event;
	if (!thread->stats.runnable &&
	    stalls_explain_wait(process, &thread->walk, thread->latest) && has_moved(thread))
		thread->walk.flags |= FLAG_UNREADABLE;
	pool_workers_observe(process, event->tid, thread->latest);

	/* With no address to go by, a call instruction or a released GIL is the only sign of C
	 * code. */
	bool holds_gil = event->flags & FLAG_HOLDS_GIL;
	generated_code_observe(process, event);
	workers_observe_walk(process, event, thread->latest, !thread->stats.runnable);
	if (thread->stats.runnable || !thread->ran) {
		thread->ran = thread->latest;
		thread->ran_as =
			holds_gil && !process->runtime.interpreter->version->calls_c[event->opcode]
				? PYTHON_SEC
				: NATIVE_SEC;
	}
}

static void add_wait(struct process *process, struct tally *tally, int64_t wait_ns)
{
	tally_add_ns(tally, WAIT_SEC, wait_ns);
	recording_add_activity(process->context->recording, tally, ACTIVITY_WAITING,
			       context_run_ns(process->context, process->clock_ns - wait_ns),
			       wait_ns);
}

/* Returns the CPU time that it charged, or -1 if the thread has gone. */
static int64_t sample_thread(struct sampled_threads *threads, struct sampled_thread *thread,
			     struct sampling_round *round)
{
	struct process *process = threads->process;
	struct thread_stats before = thread->stats;
	enum thread_news news = thread_stats_update(&thread->stats, &thread->files);
	if (news == THREAD_GONE)
		return -1;
	/* A thread may have gone to sleep before its state was found, and never move again. */
	if (news == THREAD_MOVED || !thread->latest || !thread->latest->stack->depth ||
	    thread->walk.flags & FLAG_UNREADABLE) {
		walk(threads, thread, round);
		if (!thread->latest->thread->name[0] ||
		    strcmp(before.name, thread->stats.name) != 0)
			process_name_thread(process, (uint32_t)thread->tid, thread->stats.name);
	}

	int64_t cpu_ns = MAX(thread->stats.cpu_ns - before.cpu_ns, 0);
	thread->kernel_owed_ns += MAX(thread->stats.kernel_ns - before.kernel_ns, 0);
	int64_t kernel_ns = MIN(thread->kernel_owed_ns, cpu_ns);
	thread->kernel_owed_ns -= kernel_ns;
	if (cpu_ns) {
		contention_observe(process, (uint32_t)thread->tid);
		struct tally *inferred =
			pool_workers_infer(process, (uint32_t)thread->tid, thread->ran, cpu_ns);
		struct tally *tally = inferred ? inferred : thread->ran;
		ticks_add_cpu(process, tally, KERNEL_SEC, kernel_ns, false);
		ticks_add_cpu(process, tally, thread->ran_as, cpu_ns - kernel_ns, false);
		tally_add_ns(tally, INFERRED_SEC, inferred ? cpu_ns : 0);
	}
	stalls_add_round(process, (struct stall_round){ &thread->walk, thread->latest,
							!thread->stats.runnable, cpu_ns });

	round->running += thread->stats.runnable;
	if (round->count_waits && thread->stats.runnable) {
		round->queued = thread->latest;
		round->queued_ns = MAX(thread->stats.queued_ns - before.queued_ns, 0);
		add_wait(process, thread->latest, round->queued_ns);
	} else if (round->count_waits) {
		add_wait(process, thread->latest,
			 MIN(round->length_ns, MAX(round->time_ns - thread->found_ns, 0)));
		if (thread->latest->stack->depth)
			g_ptr_array_add(round->waiting, thread->latest);
	}
	return cpu_ns;
}

/* The preloaded library also tells of threads that were too brief to be listed. */
static void end_unlisted_threads(const struct sampled_threads *threads, int64_t time_ns)
{
	struct process *process = threads->process;
	if (g_hash_table_size(process->threads) <= g_hash_table_size(threads->threads))
		return;
	g_autoptr(GList) tids = g_hash_table_get_keys(process->threads);
	for (const GList *tid = tids; tid; tid = tid->next) {
		if (g_hash_table_contains(threads->threads, tid->data))
			continue;
		g_autofree char *path = g_strdup_printf("/proc/%d/task/%u", process->pid,
							GPOINTER_TO_UINT(tid->data));
		if (access(path, F_OK) != 0)
			process_end_thread(process, GPOINTER_TO_UINT(tid->data), time_ns);
	}
}

int64_t sampled_threads_sample(struct sampled_threads *threads, struct sampling_round *round)
{
	struct process *process = threads->process;
	if (threads->memory_fd < 0)
		return 0;
	process_set_clock(process, round->time_ns);
	if (stacks_forget_old_code(process))
		g_clear_pointer(&threads->remote, g_free);
	if (!threads->remote)
		threads->remote = stacks_open_walk(process, threads->memory_fd);

	int64_t charged_ns = 0;
	GHashTableIter iterator;
	struct sampled_thread *thread = NULL;
	g_hash_table_iter_init(&iterator, threads->threads);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&thread)) {
		int64_t cpu_ns = sample_thread(threads, thread, round);
		charged_ns += MAX(cpu_ns, 0);
		if (cpu_ns < 0) {
			process_end_thread(process, (uint32_t)thread->tid, round->time_ns);
			g_hash_table_iter_remove(&iterator);
		}
	}
	end_unlisted_threads(threads, round->time_ns);
	return charged_ns;
}

static void look_afresh(struct sampled_threads *threads, struct sampled_thread *thread,
			int64_t time_ns)
{
	if (!threads->remote)
		threads->remote = stacks_open_walk(threads->process, threads->memory_fd);
	walk(threads, thread, &(struct sampling_round){ .time_ns = time_ns });
	struct thread_stats after = thread->stats;
	bool is_asleep =
		!after.runnable &&
		(!after.turns || thread_stats_update(&after, &thread->files) == THREAD_STILL);
	struct thread_state state;
	thread->place =
		(struct thread_place){ thread->latest, is_asleep,
				       is_asleep && g_hash_table_size(threads->threads) > 1 &&
					       thread_state_read(threads->process->pid, thread->tid,
								 &state) &&
					       process_waits_for_gil(threads->process, &state) };
}

void sampled_threads_look(struct sampled_threads *threads, int64_t time_ns,
			  void (*visit)(void *context, const struct thread_look *look),
			  void *context)
{
	process_set_clock(threads->process, time_ns);
	GHashTableIter iterator;
	struct sampled_thread *thread = NULL;
	g_hash_table_iter_init(&iterator, threads->threads);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&thread)) {
		struct thread_stats before = thread->stats;
		enum thread_news news = thread_stats_update(&thread->stats, &thread->files);
		if (news == THREAD_GONE) {
			g_hash_table_iter_remove(&iterator);
			continue;
		}
		struct thread_place earlier = thread->place;
		if (news == THREAD_MOVED || !thread->latest)
			look_afresh(threads, thread, time_ns);
		stalls_add_round(threads->process,
				 (struct stall_round){ &thread->walk, thread->latest,
						       !thread->stats.runnable, 0 });
		visit(context,
		      &(struct thread_look){
			      .tid = thread->tid,
			      .before = earlier.tally ? earlier : thread->place,
			      .now = thread->place,
			      .known_for_ns = MAX(time_ns - thread->found_ns, 0),
			      .cpu_ns = MAX(thread->stats.cpu_ns - before.cpu_ns, 0),
			      .queued_ns = MAX(thread->stats.queued_ns - before.queued_ns, 0),
			      .turns = thread->stats.turns - before.turns,
		      });
	}
	/* The other method may replace the table of code that it refers to. */
	g_clear_pointer(&threads->remote, g_free);
}
