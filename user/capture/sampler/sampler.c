#include "capture/sampler/sampler.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "capture/rings/rings.h"
#include "capture/sampler/sampled_threads.h"
#include "capture/sources/cpu_clock.h"
#include "capture/sources/ticks.h"
#include "capture/sources/waits.h"
#include "target/exit_status.h"
#include "target/thread_stats.h"
#include "util/descriptors.h"

/* Sampling may take one part in this many of a CPU, and so may the search for new tasks. */
#define SAMPLING_COST_FACTOR 8
#define SURVEY_COST_FACTOR 25
#define MIN_SURVEY_PAUSE_NS (4 * NS_PER_MS)
#define OFF_SURVEY_PAUSE_NS (50 * NS_PER_MS)
/* A large victim of the OOM killer takes a while to go. */
#define OOM_WINDOW_NS (2 * NS_PER_SEC)
#define NOTABLE_MISSED_SHARE 0.05
#define NOTABLE_MISSED_NS (50 * NS_PER_MS)

struct sampled {
	struct process *process;
	int pidfd; /* or -1 */
	uint64_t incarnation;
	bool newborn;                    /* it was forked while we watched */
	struct sampled_threads *threads; /* NULL unless it runs Python and the capture is on */
	int64_t cpu_ns;                  /* of all its threads, past ones too */
	int64_t resident_bytes;
	struct recorded_task *holder; /* the row that has those bytes */
};

struct sampler {
	struct method method;
	struct context *context;
	struct processes *processes;
	GHashTable *by_pid; /* PID -> struct sampled */
	uint32_t last_id;
	int64_t sampled_ns, next_sample_ns, next_survey_ns;
	int64_t cpu_ns, charged_ns; /* in this recording */
	int64_t rounds, rounds_ns;
	struct {
		uint64_t earlier, later;
		int64_t later_ns;
	} oom_kills; /* counts that are OOM_WINDOW_NS apart */
};

static void sampled_destroy(void *sampled)
{
	sampled_threads_destroy(((struct sampled *)sampled)->threads);
	close_fd(&((struct sampled *)sampled)->pidfd);
	g_free(sampled);
}

static void destroy(struct method *method)
{
	struct sampler *sampler = (struct sampler *)method;
	g_hash_table_unref(sampler->by_pid);
	g_free(sampler);
}

static struct sampled *sampled_of(const struct sampler *sampler, pid_t pid)
{
	return g_hash_table_lookup(sampler->by_pid, GINT_TO_POINTER(pid));
}

static struct process *adopt(struct method *method, pid_t pid)
{
	struct sampler *sampler = (struct sampler *)method;
	struct sampled *sampled = sampled_of(sampler, pid);
	uint64_t incarnation = process_incarnation(pid);
	if (sampled && sampled->incarnation == incarnation &&
	    !(sampled->threads && sampled_threads_are_gone(sampled->threads)))
		return sampled->process;
	bool known = sampled != NULL;
	if (known)
		processes_end_by_exec(sampler->processes, sampled->process, now_ns());
	if (!incarnation)
		return NULL;

	sampled = g_new0(struct sampled, 1);
	sampled->process = processes_add(sampler->processes, ++sampler->last_id, pid);
	sampled->pidfd = descriptors_are_short() ? -1 : (int)syscall(SYS_pidfd_open, pid, 0);
	sampled->incarnation = incarnation;
	sampled->newborn = !known && context_is_on(sampler->context);
	g_hash_table_insert(sampler->by_pid, GINT_TO_POINTER(pid), sampled);
	return sampled->process;
}

static int64_t process_cpu_ns(pid_t pid)
{
	clockid_t clock = 0;
	struct timespec used;
	return clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &used) == 0
		       ? used.tv_sec * NS_PER_SEC + used.tv_nsec
		       : 0;
}

static void start_sampling(struct sampled *sampled)
{
	pid_t pid = sampled->process->pid;
	g_autoptr(GArray) tids = process_threads(pid);
	sampled->cpu_ns = sampled->newborn ? 0 : process_cpu_ns(pid);
	sampled->threads = sampled_threads_create(sampled->process);
	sampled_threads_list(sampled->threads, tids, sampled->newborn);
	sampled->newborn = false;
}

static void begin(struct method *method, struct process *process, int64_t time_ns,
		  enum beginning why)
{
	struct sampler *sampler = (struct sampler *)method;
	if (context_is_on(sampler->context))
		start_sampling(sampled_of(sampler, process->pid));
}

static void hold(struct sampled *sampled, int64_t bytes, int64_t time_ns)
{
	if (!sampled->holder)
		sampled->holder = sampled->process->row;
	if (!sampled->holder)
		return;
	const struct context *context = sampled->process->context;
	recording_hold_in_process(context->recording, sampled->holder,
				  bytes - sampled->resident_bytes,
				  context_run_ns(context, time_ns));
	sampled->resident_bytes = bytes;
}

static void find_termination(const struct sampler *sampler, struct process *process)
{
	int status = 0;
	enum exit_news news = exit_status_of(process->pid, sampled_of(sampler, process->pid)->pidfd,
					     process->runs_python || geteuid() == 0, &status);
	if (news == EXIT_NOT_YET)
		return;
	struct termination termination = termination_of_status(status, TERMINATED_LIKELY_BY_OOM);
	if (termination.kind == TERMINATED_LIKELY_BY_OOM &&
	    oom_kill_count() == sampler->oom_kills.earlier)
		termination.kind = TERMINATED_BY_SIGNAL;
	process_set_termination(process, news == EXIT_SEEN
						 ? termination
						 : (struct termination){ TERMINATED_UNSEEN, 0 });
}

static void end(struct method *method, struct process *process, int64_t time_ns, enum ending why)
{
	struct sampler *sampler = (struct sampler *)method;
	rings_drain(sampler->processes, process);
	find_termination(sampler, process);
	hold(sampled_of(sampler, process->pid), 0, time_ns);
	g_autoptr(GList) tids = g_hash_table_get_keys(process->threads);
	for (const GList *tid = tids; tid; tid = tid->next)
		process_end_thread(process, GPOINTER_TO_UINT(tid->data), time_ns);
	g_hash_table_remove(sampler->by_pid, GINT_TO_POINTER(process->pid));
}

static void sample(struct sampler *sampler)
{
	int64_t start_ns = thread_cpu_ns();
	g_autoptr(GPtrArray) waiting = g_ptr_array_new();
	struct sampling_round round = { .time_ns = now_ns(),
					.count_waits = !sampler->context->options->no_waits,
					.waiting = waiting };
	round.length_ns = round.time_ns - sampler->sampled_ns;
	FOR_EACH_VALUE (struct sampled, sampled, sampler->by_pid)
		if (sampled->threads)
			sampler->charged_ns += sampled_threads_sample(sampled->threads, &round);
	for (guint i = 0; !round.running && i < waiting->len; i++)
		tally_add(waiting->pdata[i], IDLE_SEC,
			  (double)round.length_ns / NS_PER_SEC / waiting->len);

	if (round.running == 1 && round.queued) {
		tally_add_ns(round.queued, IDLE_SEC, round.queued_ns);
		waits_add_queued(sampler->context, round.queued_ns);
	}

	cpu_clock_count(sampler->context, round.running, round.length_ns);
	sampler->rounds++;
	sampler->rounds_ns += round.length_ns;
	sampler->sampled_ns = round.time_ns;
	/* At random, or we would keep step with the scheduler's tick, which also wakes the target.
	 */
	int64_t pause_ns = MAX(cpu_clock_period_ns(sampler->context),
			       (thread_cpu_ns() - start_ns) * SAMPLING_COST_FACTOR);
	sampler->next_sample_ns =
		round.time_ns + (int64_t)((double)pause_ns *
					  g_rand_double_range(sampler->context->random, 0.5, 1.5));
}

static void survey_process(struct sampler *sampler, struct sampled *sampled)
{
	pid_t pid = sampled->process->pid;
	g_autoptr(GArray) tids = process_threads(pid);
	if (sampled->threads) {
		sampled_threads_list(sampled->threads, tids, true);
		int64_t cpu_ns = MAX(process_cpu_ns(pid), sampled->cpu_ns);
		sampler->cpu_ns += cpu_ns - sampled->cpu_ns;
		sampled->cpu_ns = cpu_ns;
		if (sampler->context->options->memory && !sampler->context->has_memory)
			hold(sampled, process_private_bytes(pid), now_ns());
	}
	if (sampler->context->options->no_children &&
	    (sampled->process->runs_python || sampler->context->attached))
		return;
	g_autoptr(GArray) children = process_children(pid, tids);
	if (!children)
		children = proc_descendants(pid);
	for (guint i = 0; i < children->len; i++) {
		pid_t child = g_array_index(children, pid_t, i);
		if (child != getpid() && !sampled_of(sampler, child))
			adopt(&sampler->method, child);
	}
}

static void survey(struct sampler *sampler)
{
	int64_t start_ns = thread_cpu_ns();
	g_autoptr(GList) pids = g_hash_table_get_keys(sampler->by_pid);
	for (const GList *pid = pids; pid; pid = pid->next)
		if (adopt(&sampler->method, GPOINTER_TO_INT(pid->data)))
			survey_process(sampler, sampled_of(sampler, GPOINTER_TO_INT(pid->data)));
	processes_remove_stale(sampler->processes, now_ns());
	if (now_ns() - sampler->oom_kills.later_ns >= OOM_WINDOW_NS) {
		sampler->oom_kills.earlier = sampler->oom_kills.later;
		sampler->oom_kills.later = oom_kill_count();
		sampler->oom_kills.later_ns = now_ns();
	}
	int64_t least_ns = sampler->context->wanted_on || !sampler->context->began_ns
				   ? MIN_SURVEY_PAUSE_NS
				   : OFF_SURVEY_PAUSE_NS;
	sampler->next_survey_ns =
		now_ns() + MAX(least_ns, (thread_cpu_ns() - start_ns) * SURVEY_COST_FACTOR);
}

static int64_t step(struct method *method)
{
	struct sampler *sampler = (struct sampler *)method;
	/* Until there is an interpreter, a launched program may be paused for us to look at it. */
	int64_t time_ns = now_ns();
	bool has_newcomer = rings_admit(sampler->processes);
	if (!sampler->context->began_ns || has_newcomer || time_ns >= sampler->next_survey_ns)
		survey(sampler);
	rings_deliver(sampler->processes, time_ns);
	if (!context_is_on(sampler->context))
		return sampler->next_survey_ns;
	if (now_ns() >= sampler->next_sample_ns)
		sample(sampler);
	return MIN(sampler->next_sample_ns, sampler->next_survey_ns);
}

static bool prepare(struct method *method, GError **error)
{
	return true;
}

static void switch_on(struct method *method)
{
	struct sampler *sampler = (struct sampler *)method;
	FOR_EACH_VALUE (struct sampled, sampled, sampler->by_pid)
		if (sampled->process->runs_python)
			start_sampling(sampled);
	sampler->sampled_ns = sampler->next_survey_ns = now_ns();
	sampler->next_sample_ns = sampler->sampled_ns + cpu_clock_period_ns(sampler->context);
}

static void switch_off(struct method *method, int64_t time_ns)
{
	struct sampler *sampler = (struct sampler *)method;
	FOR_EACH_VALUE (struct sampled, sampled, sampler->by_pid)
		g_clear_pointer(&sampled->threads, sampled_threads_destroy);
}

static void flush(struct method *method)
{
	struct sampler *sampler = (struct sampler *)method;
	rings_deliver(sampler->processes, now_ns());
	if (context_is_on(sampler->context))
		sample(sampler);
}

static void describe(struct method *method, struct context *context, struct profile *profile)
{
	struct sampler *sampler = (struct sampler *)method;
	profile->trust.from_user_space = true;
	profile->trust.import_source = g_strdup("stacks");
	static const enum metric estimated[] = { WAIT_SEC, IDLE_SEC, PEAK_MB, AVERAGE_MB };
	for (size_t i = 0; i < G_N_ELEMENTS(estimated); i++)
		profile->trust.is_estimate[estimated[i]] = true;
	if (sampler->rounds)
		profile->environment.sampling_period_sec =
			(double)sampler->rounds_ns / (double)sampler->rounds / NS_PER_SEC;
	profile->trust.allocation_coverage = profile->has_memory;
	profile_add_note(profile,
			 "Sampled without BPF. %s, copies, the GIL, collections and "
			 "native frames are missing, and Python is told from native time by the "
			 "current instruction alone. %s gives them all.",
			 profile->has_memory ? "Page faults" : "Memory by line",
			 sampler->context->options->no_bpf ? "As root, leaving out --no-bpf"
							   : "Root or --sudo");

	int64_t missed_ns = sampler->cpu_ns - sampler->charged_ns;
	if (missed_ns >= NOTABLE_MISSED_NS &&
	    (double)missed_ns >= NOTABLE_MISSED_SHARE * (double)sampler->cpu_ns)
		profile_add_note(profile,
				 "Another %.2f s of CPU time is missing: it ran in threads that "
				 "ended before they could be sampled.",
				 (double)missed_ns / NS_PER_SEC);
}

static void rotate(struct method *method)
{
	struct sampler *sampler = (struct sampler *)method;
	sampler->cpu_ns = sampler->charged_ns = sampler->rounds = sampler->rounds_ns = 0;
	FOR_EACH_VALUE (struct sampled, sampled, sampler->by_pid) {
		sampled->holder = NULL;
		sampled->resident_bytes = 0;
		if (sampled->threads)
			sampled_threads_forget_stacks(sampled->threads);
	}
}

struct method *sampler_start(struct processes *processes, GError **error)
{
	struct sampler *sampler = g_new0(struct sampler, 1);
	sampler->method = (struct method){
		.fd = -1,
		.destroy = destroy,
		.adopt = adopt,
		.begin = begin,
		.end = end,
		.step = step,
		.prepare = prepare,
		.switch_on = switch_on,
		.switch_off = switch_off,
		.flush = flush,
		.finish = flush,
		.describe = describe,
		.rotate = rotate,
	};
	sampler->context = processes->context;
	sampler->processes = processes;
	sampler->oom_kills.earlier = sampler->oom_kills.later = oom_kill_count();
	sampler->by_pid = g_hash_table_new_full(NULL, NULL, NULL, sampled_destroy);
	return &sampler->method;
}
