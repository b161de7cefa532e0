#include "capture/sources/contention.h"

#include "capture/sources/source.h"
#include "target/thread_stats.h"

#define PAUSE_NS NS_PER_SEC
/* So many that have run are enough to tell whether they are starved. */
#define MAX_THREADS_READ 32
/* A bucket must refill some time. */
#define LEAST_PART 0.05

struct last_look {
	bool has_run;
	int64_t time_ns; /* 0 until the first */
	struct thread_stats stats;
};

/* Of a process or of them all: how many threads, on average. */
struct demand {
	double running, queued;
};

static const struct state_type look_type = { .size = sizeof(struct last_look) };
static const struct state_type demand_type = { .size = sizeof(struct demand) };
static const struct state_type next_look_type = { .size = sizeof(int64_t) };

void contention_observe(struct process *process, uint32_t tid)
{
	struct last_look *look = states_get(&process_thread(process, tid)->states, &look_type);
	look->has_run = true;
}

static double earning_part(struct states *states)
{
	const struct demand *demand = states_get(states, &demand_type);
	return CLAMP(MAX(1 - demand->queued, demand->running), LEAST_PART, 1);
}

double contention_part_of_process(struct process *process)
{
	return earning_part(&process->states);
}

int64_t contention_earning_ns(struct context *context, int64_t wall_ns)
{
	return (int64_t)((double)wall_ns * earning_part(&context->states));
}

static void add_thread(struct demand *demand, struct last_look *look, struct thread_files files)
{
	struct last_look before = *look;
	look->has_run = false;
	look->time_ns = now_ns();
	thread_stats_update(&look->stats, &files);
	thread_files_close(&files);
	if (!before.time_ns)
		return;
	double since_ns = (double)(look->time_ns - before.time_ns);
	demand->running += (double)(look->stats.cpu_ns - before.stats.cpu_ns) / since_ns;
	demand->queued += (double)(look->stats.queued_ns - before.stats.queued_ns) / since_ns;
}

static struct demand read_demand(struct process *process, unsigned *reads_left)
{
	struct demand demand = { 0 };
	FOR_EACH_VALUE (struct thread, thread, process->threads) {
		struct last_look *look = states_get(&thread->states, &look_type);
		if (!look->has_run || !*reads_left)
			continue;
		--*reads_left;
		add_thread(&demand, look, thread_files_open(process->pid, (pid_t)thread->tid));
	}
	return demand;
}

/* It asks for no wake-up of its own. */
static int64_t step(struct context *context, GHashTable *processes)
{
	int64_t *next_ns = states_get(&context->states, &next_look_type);
	int64_t time_ns = context_now_ns(context);
	if (time_ns < *next_ns)
		return INT64_MAX;
	*next_ns = time_ns + context_poll_pause_ns(context, PAUSE_NS);
	struct demand *all = states_get(&context->states, &demand_type);
	*all = (struct demand){ 0 };
	unsigned reads_left = MAX_THREADS_READ;
	FOR_EACH_PROCESS(process, processes)
	{
		struct demand *own = states_get(&process->states, &demand_type);
		*own = process_is_running(process) ? read_demand(process, &reads_left)
						   : (struct demand){ 0 };
		all->running += own->running;
		all->queued += own->queued;
	}
	return INT64_MAX;
}

const struct source contention_source = { .step = step };
