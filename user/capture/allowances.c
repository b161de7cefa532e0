#include "capture/allowances.h"

#include "capture/bpf/probes.h"
#include "capture/bpf/tracer.h"
#include "capture/sources/cpu_clock.h"
#include "capture/sources/resident.h"

#define MAX_SERVICES_ON_MALLOC 3
#define MAX_SERVICES_PROBED 6
#define MAX_PROCESSES_PROBED 64
/* So that probes do not go back and forth between services that are much alike. */
#define INCUMBENT_FACTOR 2
#define LATEST_WEIGHT 0.25

/* One rise is a start, or one large request. */
#define MIN_RISES 2
#define MIN_GAIN_BYTES (32 << 10)
#define MIN_BUSY_SHARE 0.005

/* Of a process. Only new heights count, so a sawtooth gains nothing. */
struct growth {
	int64_t highest_bytes;
	double gain_bytes; /* in an interval, of late */
	unsigned rises;
};

/* Of a service. Each figure is 0 if it is too little to matter. */
struct need {
	double gain_bytes; /* of its process that gains most */
	double busy_share;
	enum allowance allowance;
};

static struct need *need_of(const struct processes *view)
{
	static const struct state_type type = { .size = sizeof(struct need) };
	return states_get(&view->context->states, &type);
}

static double note_growth(struct process *process)
{
	static const struct state_type type = { .size = sizeof(struct growth) };
	struct growth *growth = states_get(&process->states, &type);
	int64_t bytes = resident_history(process).bytes;
	int64_t gain_bytes = growth->highest_bytes ? MAX(bytes - growth->highest_bytes, 0) : 0;
	growth->highest_bytes = MAX(growth->highest_bytes, bytes);
	growth->gain_bytes += ((double)gain_bytes - growth->gain_bytes) * LATEST_WEIGHT;
	growth->rises += gain_bytes >= MIN_GAIN_BYTES;
	return growth->rises >= MIN_RISES && growth->gain_bytes >= MIN_GAIN_BYTES
		       ? growth->gain_bytes
		       : 0;
}

void allowances_note(const struct processes *view)
{
	struct context *context = view->context;
	struct need *need = need_of(view);
	need->gain_bytes = 0;
	FOR_EACH_PROCESS(process, view->by_id)
	{
		double bytes = process_is_running(process) ? note_growth(process) : 0;
		need->gain_bytes = MAX(need->gain_bytes, bytes);
	}
	need->gain_bytes *= need->allowance == PROBES_ON_MALLOC ? INCUMBENT_FACTOR : 1;

	double cpu_ns = (double)cpu_clock_sampled_ns(context);
	double share = cpu_ns / (double)MAX(context_run_ns(context, context_now_ns(context)), 1);
	share *= need->allowance ? INCUMBENT_FACTOR : 1;
	need->busy_share = share >= MIN_BUSY_SHARE ? share : 0;
}

static int neediest_first(const void *left, const void *right)
{
	const struct need *a = need_of(*(struct processes *const *)left);
	const struct need *b = need_of(*(struct processes *const *)right);
	int by_gain = COMPARE(b->gain_bytes, a->gain_bytes);
	return by_gain ? by_gain : COMPARE(b->busy_share, a->busy_share);
}

void allowances_give_out(GPtrArray *views)
{
	g_ptr_array_sort(views, neediest_first);
	unsigned services = 0;
	unsigned processes = 0;
	for (guint i = 0; i < views->len; i++) {
		const struct processes *view = views->pdata[i];
		struct need *need = need_of(view);
		unsigned size = g_hash_table_size(view->by_id);
		need->allowance = NO_PROBES;
		if ((need->gain_bytes > 0 || need->busy_share > 0) &&
		    services < MAX_SERVICES_PROBED && size <= MAX_PROBED_IN_SERVICE &&
		    processes + size <= MAX_PROCESSES_PROBED) {
			need->allowance = need->gain_bytes > 0 && services < MAX_SERVICES_ON_MALLOC
						  ? PROBES_ON_MALLOC
						  : PROBES_ON_MAPPINGS;
			services++;
			processes += size;
		}
		tracer_allow_probes(view->method, view, need->allowance);
	}
}
