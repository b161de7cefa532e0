#include "capture/sources/gpu/trail.h"

#include "capture/sources/last_sample.h"
#include "capture/sources/waits.h"

/* A thread with no tick for this long no longer runs Python code. */
#define RUNNING_FRESH_NS (100 * NS_PER_MS)

struct step {
	struct tally *tally;
	int64_t from_ns, to_ns;
	double load; /* summed over the devices */
	double mb;
	double weight; /* 0 until a reading covers it */
};

/* The driver knows processes but not threads. The later a state is here, the better its claim. */
enum thread_claim {
	WAITS_FOR_OTHERS,
	WAITS,
	RUNS,
	RUNS_LIBRARY,
};

struct trail *trail_create(pid_t pid)
{
	struct trail *trail = g_new0(struct trail, 1);
	trail->pid = pid;
	trail->steps = g_array_new(FALSE, FALSE, sizeof(struct step));
	return trail;
}

void trail_destroy(struct trail *trail)
{
	g_array_unref(trail->steps);
	g_free(trail);
}

static enum thread_claim claim_of(const struct last_sample *latest, const struct tally *tally,
				  int64_t time_ns)
{
	if (!latest->blocked && time_ns - latest->time_ns < RUNNING_FRESH_NS)
		return latest->in_library ? RUNS_LIBRARY : RUNS;
	const char *path = tally->stack->locations[0]->function->file->path;
	return g_str_has_suffix(path, "/threading.py") || g_str_has_suffix(path, "/selectors.py") ||
			       !tally->stack->in_scope
		       ? WAITS_FOR_OTHERS
		       : WAITS;
}

static struct tally *driving_tally(struct process *process, int64_t time_ns)
{
	struct tally *best = NULL;
	int best_rank = -1;
	int64_t best_ns = 0;
	GHashTableIter iterator;
	void *tid = NULL;
	struct thread *thread = NULL;
	g_hash_table_iter_init(&iterator, process->threads);
	while (g_hash_table_iter_next(&iterator, &tid, (void **)&thread)) {
		const struct last_sample *latest = last_sample_of(thread);
		/* A thread may have been blocked since before this recording began. */
		struct tally *tally = latest->tally ? latest->tally : waits_latest(thread);
		if (!tally || !tally->stack->depth)
			continue;
		bool is_main = GPOINTER_TO_INT(tid) == process->pid;
		int rank = 2 * (int)claim_of(latest, tally, time_ns) + is_main;
		if (rank > best_rank || (rank == best_rank && latest->time_ns > best_ns)) {
			best = tally;
			best_rank = rank;
			best_ns = latest->time_ns;
		}
	}
	return best;
}

void trail_extend(struct trail *trail, struct process *process, int64_t from_ns, int64_t to_ns)
{
	struct step step = { .tally = driving_tally(process, to_ns),
			     .from_ns = from_ns,
			     .to_ns = to_ns };
	if (step.tally)
		g_array_append_val(trail->steps, step);
}

static double overlap_ns(const struct step *step, int64_t from_ns, int64_t to_ns)
{
	return (double)MAX(MIN(step->to_ns, to_ns) - MAX(step->from_ns, from_ns), 0);
}

/* If one stack ran alone for this whole stretch, returns its last step that is wholly inside. */
static const struct step *last_if_alone(const struct trail *trail, int64_t from_ns, int64_t to_ns)
{
	const struct step *last = NULL;
	for (guint i = trail->steps->len; i-- > 0;) {
		const struct step *step = &g_array_index(trail->steps, struct step, i);
		if (step->to_ns > to_ns)
			continue;
		last = last ? last : step;
		if (step->tally != last->tally)
			break;
		if (step->from_ns <= from_ns)
			return last;
	}
	return NULL;
}

void trail_add_load(struct trail *trail, int64_t from_ns, int64_t to_ns, double share)
{
	/*
	 * A stack that had the previous sample to itself most likely kept its pace, so a change is
	 * given to the stacks that came after it. Steps do not keep several devices apart.
	 */
	const struct step *steady =
		__builtin_popcountll(trail->devices) == 1
			? last_if_alone(trail, from_ns - (to_ns - from_ns), from_ns)
			: NULL;
	double steady_ns = 0;
	double other_ns = 0;
	for (guint i = 0; steady && i < trail->steps->len; i++) {
		const struct step *step = &g_array_index(trail->steps, struct step, i);
		*(step->tally == steady->tally ? &steady_ns : &other_ns) +=
			overlap_ns(step, from_ns, to_ns);
	}
	double steady_share = share;
	if (steady && steady_ns > 0 && other_ns > 0) {
		double busy_ns = share * (steady_ns + other_ns);
		steady_share =
			CLAMP(steady->load * steady_ns, busy_ns - other_ns, busy_ns) / steady_ns;
		share = MAX(busy_ns - steady_share * steady_ns, 0) / other_ns;
	}

	for (guint i = 0; i < trail->steps->len; i++) {
		struct step *step = &g_array_index(trail->steps, struct step, i);
		step->load += (steady && step->tally == steady->tally ? steady_share : share) *
			      overlap_ns(step, from_ns, to_ns) /
			      (double)(step->to_ns - step->from_ns);
	}
}

void trail_observe(struct trail *trail, int64_t from_ns, int64_t to_ns, double mb, double weight)
{
	/* Memory that came between the readings is only given to the stack that ran at the second.
	 */
	const struct tally *at_reading = NULL;
	for (guint i = trail->steps->len; i-- > 0;) {
		struct step *step = &g_array_index(trail->steps, struct step, i);
		if (step->to_ns <= from_ns)
			break;
		if (step->to_ns > to_ns) {
			at_reading = step->tally;
			continue;
		}
		step->mb = step->tally == at_reading ? mb : MIN(mb, trail->mb);
		step->weight = weight;
	}
	trail->mb = mb;
}

void trail_charge(struct trail *trail, int64_t until_ns)
{
	int devices = MAX(__builtin_popcountll(trail->devices), 1);
	guint charged = 0;
	for (; charged < trail->steps->len; charged++) {
		const struct step *step = &g_array_index(trail->steps, struct step, charged);
		if (step->to_ns > until_ns)
			break;
		double seconds = step->weight * (double)(step->to_ns - step->from_ns) / NS_PER_SEC;
		tally_add(step->tally, GPU_OBSERVED_SEC, seconds);
		tally_add(step->tally, GPU_SEC, seconds * MIN(step->load / devices, 1));
		tally_add(step->tally, GPU_MB_SEC, seconds * step->mb);
		tally_add(step->tally, GPU_PEAK_MB, step->mb);
	}
	g_array_remove_range(trail->steps, 0, charged);
}

void trail_abandon(struct trail *trail)
{
	for (guint i = 0; i < trail->steps->len; i++)
		g_array_index(trail->steps, struct step, i).weight = 0;
	trail_charge(trail, INT64_MAX); /* which leaves only their peaks */
}
