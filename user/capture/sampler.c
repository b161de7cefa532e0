/* Captures without BPF: finds processes in /proc, and samples them from user space. */
#include <time.h>
#include <unistd.h>

#include "capture/sampled_threads.h"
#include "capture/session.h"
#include "target/thread_stats.h"

/* Sampling may take one part in this many of a CPU, and so may the search for new tasks. */
#define SAMPLING_COST_FACTOR 8
#define SURVEY_COST_FACTOR 25
#define MIN_SURVEY_PAUSE_NS (4 * NS_PER_MS)
#define OFF_SURVEY_PAUSE_NS (50 * NS_PER_MS)
#define NOTABLE_MISSED_SHARE 0.05
#define NOTABLE_MISSED_NS (50 * NS_PER_MS)

struct process {
	struct image *image;
	uint64_t incarnation;
	bool newborn;                    /* it was forked while we watched */
	struct sampled_threads *threads; /* NULL unless it runs Python and the capture is on */
	int64_t cpu_ns;                  /* of all its threads, past ones too */
	int64_t resident_bytes;
	struct recorded_task *holder; /* the row that has those bytes */
};

struct sampler {
	GHashTable *processes; /* PID -> struct process */
	uint32_t last_image;
	int64_t sampled_ns, next_sample_ns, next_survey_ns;
	int64_t cpu_ns, charged_ns; /* in this recording */
	int64_t rounds, rounds_ns;
};

static void process_destroy(void *process)
{
	sampled_threads_destroy(((struct process *)process)->threads);
	g_free(process);
}

static bool start(struct capture *capture, GError **error)
{
	capture->sampler = g_new0(struct sampler, 1);
	capture->sampler->processes = g_hash_table_new_full(NULL, NULL, NULL, process_destroy);
	capture->profile->has_memory = false;
	return true;
}

static void destroy(struct capture *capture)
{
	g_hash_table_unref(capture->sampler->processes);
	g_free(capture->sampler);
}

static struct process *process_of(const struct capture *capture, pid_t pid)
{
	return g_hash_table_lookup(capture->sampler->processes, GINT_TO_POINTER(pid));
}

static struct image *adopt(struct capture *capture, pid_t pid)
{
	struct process *process = process_of(capture, pid);
	uint64_t incarnation = process_incarnation(pid);
	if (process && process->incarnation == incarnation &&
	    !(process->threads && sampled_threads_are_gone(process->threads)))
		return process->image;
	bool known = process != NULL;
	if (known)
		processes_end_by_exec(capture, process->image, now_ns());
	if (!incarnation)
		return NULL;

	process = g_new0(struct process, 1);
	process->image = processes_add(capture, ++capture->sampler->last_image, pid);
	process->incarnation = incarnation;
	process->newborn = !known && capture_is_on(capture);
	g_hash_table_insert(capture->sampler->processes, GINT_TO_POINTER(pid), process);
	return process->image;
}

static int64_t process_cpu_ns(pid_t pid)
{
	clockid_t clock = 0;
	struct timespec used;
	return clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &used) == 0
		       ? used.tv_sec * NS_PER_SEC + used.tv_nsec
		       : 0;
}

static void start_sampling(struct process *process)
{
	pid_t pid = process->image->pid;
	g_autoptr(GArray) tids = process_threads(pid);
	process->cpu_ns = process->newborn ? 0 : process_cpu_ns(pid);
	process->threads = sampled_threads_create(process->image);
	sampled_threads_list(process->threads, tids, process->newborn);
	process->newborn = false;
}

static void begin(struct capture *capture, struct image *image)
{
	if (capture_is_on(capture))
		start_sampling(process_of(capture, image->pid));
}

static void hold(struct process *process, int64_t bytes, int64_t time_ns)
{
	if (!process->holder)
		process->holder = process->image->row;
	if (!process->holder)
		return;
	recording_hold_resident(process->image->recording, process->holder,
				bytes - process->resident_bytes, time_ns);
	process->resident_bytes = bytes;
}

static void end(struct capture *capture, struct image *image, int64_t time_ns, enum release why)
{
	hold(process_of(capture, image->pid), 0, time_ns);
	g_autoptr(GList) tids = g_hash_table_get_keys(image->threads);
	for (const GList *tid = tids; tid; tid = tid->next)
		image_end_thread(image, GPOINTER_TO_UINT(tid->data), time_ns);
	g_hash_table_remove(capture->sampler->processes, GINT_TO_POINTER(image->pid));
}

static void sample(struct capture *capture)
{
	struct sampler *sampler = capture->sampler;
	int64_t start_ns = thread_cpu_ns();
	g_autoptr(GPtrArray) waiting = g_ptr_array_new();
	struct sampling_round round = { .time_ns = now_ns(),
					.count_waits = !capture->options->no_waits,
					.losses = &capture->counts.stacks,
					.waiting = waiting };
	round.length_ns = round.time_ns - sampler->sampled_ns;
	FOR_EACH_VALUE (struct process, process, sampler->processes)
		if (process->threads)
			sampler->charged_ns += sampled_threads_sample(process->threads, &round);
	for (guint i = 0; !round.running && i < waiting->len; i++)
		((struct tally *)waiting->pdata[i])->figures.of[IDLE_SEC] +=
			(double)round.length_ns / NS_PER_SEC / waiting->len;

	if (round.running == 1 && round.queued) {
		round.queued->figures.of[IDLE_SEC] += (double)round.queued_ns / NS_PER_SEC;
		capture->recording->queued_sec += (double)round.queued_ns / NS_PER_SEC;
	}

	capture->counts.samples += round.running;
	sampler->rounds++;
	sampler->rounds_ns += round.length_ns;
	sampler->sampled_ns = round.time_ns;
	/* At random, or we would keep step with the scheduler's tick, which also wakes the target.
	 */
	int64_t pause_ns =
		MAX(capture->period_ns, (thread_cpu_ns() - start_ns) * SAMPLING_COST_FACTOR);
	sampler->next_sample_ns =
		round.time_ns +
		(int64_t)((double)pause_ns * g_rand_double_range(capture->random, 0.5, 1.5));
}

static void survey_process(struct capture *capture, struct process *process)
{
	pid_t pid = process->image->pid;
	g_autoptr(GArray) tids = process_threads(pid);
	if (process->threads) {
		sampled_threads_list(process->threads, tids, true);
		int64_t cpu_ns = MAX(process_cpu_ns(pid), process->cpu_ns);
		capture->sampler->cpu_ns += cpu_ns - process->cpu_ns;
		process->cpu_ns = cpu_ns;
		if (capture->options->memory)
			hold(process, process_private_bytes(pid), now_ns());
	}
	if (capture->options->no_children && (process->image->codes || capture->profile->attached))
		return;
	g_autoptr(GArray) children = process_children(pid, tids);
	if (!children)
		children = proc_descendants(pid);
	for (guint i = 0; i < children->len; i++) {
		pid_t child = g_array_index(children, pid_t, i);
		if (child != getpid() && !process_of(capture, child))
			adopt(capture, child);
	}
}

static gboolean is_stale(void *id, void *image, void *unused)
{
	return processes_is_stale(image, now_ns());
}

static void survey(struct capture *capture)
{
	struct sampler *sampler = capture->sampler;
	int64_t start_ns = thread_cpu_ns();
	g_autoptr(GList) pids = g_hash_table_get_keys(sampler->processes);
	for (const GList *pid = pids; pid; pid = pid->next)
		if (adopt(capture, GPOINTER_TO_INT(pid->data)))
			survey_process(capture, process_of(capture, GPOINTER_TO_INT(pid->data)));
	g_hash_table_foreach_remove(capture->images, is_stale, NULL);
	runtime_finder_trim(capture->finder);
	int64_t least_ns = capture->wanted_on || !capture->began_ns ? MIN_SURVEY_PAUSE_NS
								    : OFF_SURVEY_PAUSE_NS;
	sampler->next_survey_ns =
		now_ns() + MAX(least_ns, (thread_cpu_ns() - start_ns) * SURVEY_COST_FACTOR);
}

static int64_t step(struct capture *capture)
{
	struct sampler *sampler = capture->sampler;
	/* Until there is an interpreter, a launched program may be paused for us to look at it. */
	if (!capture->began_ns || now_ns() >= sampler->next_survey_ns)
		survey(capture);
	if (!capture_is_on(capture))
		return sampler->next_survey_ns;
	if (now_ns() >= sampler->next_sample_ns)
		sample(capture);
	return MIN(sampler->next_sample_ns, sampler->next_survey_ns);
}

static bool prepare(struct capture *capture, GError **error)
{
	return true;
}

static void switch_on(struct capture *capture)
{
	struct sampler *sampler = capture->sampler;
	FOR_EACH_VALUE (struct process, process, sampler->processes)
		if (process->image->codes)
			start_sampling(process);
	sampler->sampled_ns = sampler->next_survey_ns = now_ns();
	sampler->next_sample_ns = sampler->sampled_ns + capture->period_ns;
}

static void switch_off(struct capture *capture, int64_t time_ns)
{
	FOR_EACH_VALUE (struct process, process, capture->sampler->processes)
		g_clear_pointer(&process->threads, sampled_threads_destroy);
}

static void flush(struct capture *capture)
{
	if (capture_is_on(capture))
		sample(capture);
}

static void describe_coverage(struct capture *capture, struct profile *profile)
{
	profile->trust.from_user_space = true;
	profile->trust.import_source = g_strdup("stacks");
}

static void describe_limits(struct capture *capture, struct profile *profile)
{
	const struct sampler *sampler = capture->sampler;
	static const enum metric sampled[] = { WAIT_SEC, IDLE_SEC, PEAK_MB, AVERAGE_MB };
	for (size_t i = 0; i < G_N_ELEMENTS(sampled); i++)
		profile->trust.is_estimate[sampled[i]] = true;
	if (sampler->rounds)
		profile->environment.sampling_period_sec =
			(double)sampler->rounds_ns / (double)sampler->rounds / NS_PER_SEC;
	profile_add_note(profile,
			 "Sampled without BPF. Memory by line, copies, the GIL, collections and "
			 "native frames are missing, and Python is told from native time by the "
			 "current instruction alone. %s gives them all.",
			 capture->options->no_bpf ? "As root, leaving out --no-bpf"
						  : "Root or --sudo");

	int64_t missed_ns = sampler->cpu_ns - sampler->charged_ns;
	if (missed_ns >= NOTABLE_MISSED_NS &&
	    (double)missed_ns >= NOTABLE_MISSED_SHARE * (double)sampler->cpu_ns)
		profile_add_note(profile,
				 "Another %.2f s of CPU time is missing: it ran in threads that "
				 "ended before they could be sampled.",
				 (double)missed_ns / NS_PER_SEC);
}

static void restart(struct capture *capture)
{
	struct sampler *sampler = capture->sampler;
	sampler->cpu_ns = sampler->charged_ns = sampler->rounds = sampler->rounds_ns = 0;
	FOR_EACH_VALUE (struct process, process, sampler->processes) {
		process->holder = NULL;
		process->resident_bytes = 0;
		if (process->threads)
			sampled_threads_forget_stacks(process->threads);
	}
}

const struct method sampler_method = {
	.start = start,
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
	.describe_coverage = describe_coverage,
	.describe_trust = describe_limits,
	.restart = restart,
};
