#include "record/heap_watch.h"

#include <malloc.h>

#include "heap/heap_profile.h"
#include "heap/look.h"
#include "record/signals.h"
#include "target/memory_room.h"
#include "target/residence.h"
#include "target/thread_stats.h"

/* Memory must stay this far above its least for this long. Less is a program's usual breathing. */
#define MIN_GROWTH_MB 4
#define MIN_LEAKED_MB 1 /* where a line must be seen to leak as well */
#define MIN_GROWTH_SHARE 0.005
#define MIN_GROWN_NS (300 * NS_PER_MS)
/* A process that grows may be killed for it, so there are looks in between too: at this cost. */
#define COST_FACTOR 200
/* Until the second there is no growth to show, so that comes sooner. */
#define FIRST_COST_FACTOR 5
#define CHECK_COST_FACTOR 400 /* for a launch's checks of whether it leaks */
#define MIN_PAUSE_NS NS_PER_SEC
#define WAIT_STEP_US 10000
/* A shorter wait needs no word. */
#define NOTABLE_WAIT_NS NS_PER_SEC

struct job {
	GThread *thread;
	GArray *targets; /* struct heap_target */
	gint called_off, is_done;
	/* The thread's, until it is done. */
	struct heap *heap;
	GError *error;
	int64_t cpu_ns;
};

struct heap_watch {
	struct capture *capture;
	bool is_for_leaks;
	GArray *last_targets;
	struct job *job;
	struct heap *first, *latest; /* the second is NULL until there have been two */
	char *failure;               /* of the last look */
	int64_t ended_ns, next_ns;
	double least_mb; /* since the last look began; 0 until it is known */
	int64_t grown_ns;
};

struct heap_watch *heap_watch_create(struct capture *capture, bool is_for_leaks)
{
	struct heap_watch *watch = g_new0(struct heap_watch, 1);
	watch->capture = capture;
	watch->is_for_leaks = is_for_leaks;
	return watch;
}

static void *run_job(void *data)
{
	struct job *job = data;
	job->heap = heap_look(job->targets, &job->called_off, &job->error);
	malloc_trim(0); /* A capture may go on for days. */
	job->cpu_ns = thread_cpu_ns();
	g_atomic_int_set(&job->is_done, true);
	return NULL;
}

static void add_target(void *targets, pid_t pid, const struct runtime *runtime)
{
	struct heap_target target = heap_target_of(pid, runtime);
	if (target.incarnation && !share_address_space(proc_parent(pid), pid))
		g_array_append_val(targets, target);
}

static GArray *list_targets(const struct heap_watch *watch)
{
	GArray *targets = g_array_new(FALSE, FALSE, sizeof(struct heap_target));
	capture_each_running(watch->capture, add_target, targets);
	return targets;
}

/* Takes over the targets. */
static void start_job(struct heap_watch *watch, GArray *targets)
{
	memory_room_offer_ourselves();
	watch->job = g_new0(struct job, 1);
	watch->job->targets = targets;
	watch->job->thread = g_thread_new("heap", run_job, watch->job);
}

static bool has_survivor(const GArray *targets)
{
	for (guint i = 0; i < targets->len; i++)
		if (!heap_target_has_ended(&g_array_index(targets, struct heap_target, i)))
			return true;
	return false;
}

static void end_job(struct heap_watch *watch)
{
	struct job *job = g_steal_pointer(&watch->job);
	g_thread_join(job->thread);
	watch->ended_ns = now_ns();
	watch->next_ns =
		watch->ended_ns +
		MAX((watch->first ? COST_FACTOR : FIRST_COST_FACTOR) * job->cpu_ns, MIN_PAUSE_NS);
	g_clear_pointer(&watch->failure, g_free);
	if (job->heap) {
		heap_destroy(watch->latest);
		*(watch->first ? &watch->latest : &watch->first) = job->heap;
	} else if (!job->called_off && has_survivor(job->targets)) {
		watch->failure = g_strdup(job->error->message);
	}
	g_clear_error(&job->error);
	g_array_unref(job->targets);
	g_free(job);
}

static void call_off(struct heap_watch *watch)
{
	if (watch->job) {
		g_atomic_int_set(&watch->job->called_off, true);
		end_job(watch);
	}
}

void heap_watch_destroy(struct heap_watch *watch)
{
	if (!watch)
		return;
	call_off(watch);
	g_clear_pointer(&watch->last_targets, g_array_unref);
	heap_destroy(watch->first);
	heap_destroy(watch->latest);
	g_free(watch->failure);
	g_free(watch);
}

static bool has_grown(struct heap_watch *watch, double mb, int64_t time_ns)
{
	watch->least_mb = watch->least_mb > 0 ? MIN(watch->least_mb, mb) : mb;
	double enough_mb = watch->is_for_leaks ? MIN_LEAKED_MB : MIN_GROWTH_MB;
	if (mb - watch->least_mb < MAX(enough_mb, MIN_GROWTH_SHARE * mb))
		watch->grown_ns = 0;
	else if (!watch->grown_ns)
		watch->grown_ns = time_ns;
	/* Memory that keeps falling back to where it was is not worth another look. */
	int64_t pause_ns = watch->first ? watch->next_ns - watch->ended_ns : 0;
	return watch->grown_ns && time_ns - watch->grown_ns >= MAX(MIN_GROWN_NS, pause_ns / 2);
}

static bool has_leak_of_blocks(const struct profile *profile)
{
	return profile && profile->leaks->len &&
	       leak_is_of_blocks(&g_array_index(profile->leaks, struct leak, 0));
}

/* If it does not, the next check is put off for longer each time. */
static bool leaks_so_far(struct heap_watch *watch, int64_t elapsed_ns)
{
	if (elapsed_ns < MIN_PAUSE_NS)
		return false;
	int64_t start_ns = now_ns();
	struct profile *profile = capture_snapshot_leaks(watch->capture, NULL);
	bool leaks = has_leak_of_blocks(profile);
	profile_destroy(profile);
	watch->next_ns = start_ns + MAX(CHECK_COST_FACTOR * (now_ns() - start_ns), elapsed_ns / 2);
	return leaks;
}

void heap_watch_step(struct heap_watch *watch, struct live_progress progress)
{
	if (!watch)
		return;
	if (watch->job && g_atomic_int_get(&watch->job->is_done))
		end_job(watch);
	if (!progress.on) {
		call_off(watch);
		return;
	}
	int64_t time_ns = now_ns();
	if (progress.resident_mb > 0 && has_grown(watch, progress.resident_mb, time_ns) &&
	    !watch->job && time_ns >= watch->next_ns) {
		watch->least_mb = progress.resident_mb;
		if (!watch->is_for_leaks || leaks_so_far(watch, progress.elapsed_ns))
			start_job(watch, list_targets(watch));
	}
}

void heap_watch_note_processes(struct heap_watch *watch)
{
	if (watch && (watch->first || watch->job) && capture_progress(watch->capture).on)
		watch->last_targets = list_targets(watch);
}

/* Returns false if it was interrupted. */
static bool wait_for_job(struct heap_watch *watch, int64_t interrupted_ns, int64_t *speak_ns)
{
	while (watch->job && !g_atomic_int_get(&watch->job->is_done)) {
		if (signals_interrupted_ns() != interrupted_ns)
			return false;
		if (now_ns() >= *speak_ns) {
			say("memory grew, so looking at what holds it; Ctrl-C skips that");
			*speak_ns = INT64_MAX;
		}
		g_usleep(WAIT_STEP_US);
	}
	if (watch->job)
		end_job(watch);
	return true;
}

void heap_watch_finish(struct heap_watch *watch)
{
	if (!watch)
		return;
	int64_t interrupted_ns = signals_interrupted_ns();
	int64_t speak_ns = now_ns() + NOTABLE_WAIT_NS;
	/* Whoever sends another signal than Ctrl-C's may kill us next. */
	bool may_wait = watch->last_targets && has_survivor(watch->last_targets) &&
			(!interrupted_ns || signals_interruption() == SIGINT);
	if (may_wait && wait_for_job(watch, interrupted_ns, &speak_ns) && watch->first &&
	    has_survivor(watch->last_targets)) {
		start_job(watch, g_steal_pointer(&watch->last_targets));
		wait_for_job(watch, interrupted_ns, &speak_ns);
	}
	call_off(watch);
}

void heap_watch_describe(const struct heap_watch *watch, struct profile *profile)
{
	if (!watch || !profile || (watch->is_for_leaks && !has_leak_of_blocks(profile)) ||
	    (double)watch->ended_ns / NS_PER_SEC < profile->start_monotonic_sec)
		return;
	if (watch->failure)
		profile_add_note(profile, "Memory grew, but a look at what holds it failed: %s.",
				 watch->failure);
	const struct heap *heap = watch->latest ? watch->latest : watch->first;
	double look_sec = heap ? (double)heap->time_ns / NS_PER_SEC : 0;
	if (heap && (!watch->failure || look_sec >= profile->start_monotonic_sec))
		heap_profile_add(profile, heap_copy(heap), watch->latest ? watch->first : NULL);
}
