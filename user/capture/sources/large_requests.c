#include "capture/sources/large_requests.h"

#include "capture/probe_load.h"
#include "capture/sources/source.h"
#include "capture/sources/workers.h"
#include "target/chunks.h"

/* While the probe is off, any line may ask for a size unseen. */
#define MIN_COVERAGE 0.9
/* A line that asks for all sorts of sizes will hit any of them by chance. */
#define MIN_REQUESTS 4
#define MIN_SHARE_OF_LINE 0.2

struct size {
	struct tally *taker; /* NULL once a second line has asked */
	uint64_t count;
};

struct requests {
	GHashTable *sizes;   /* bytes -> struct size */
	GHashTable *by_line; /* struct recorded_line -> a count */
	int64_t counted_ns, watched_ns, probed_ns;
};

static void clear_requests(void *state)
{
	struct requests *requests = state;
	state_clear_table(&requests->sizes);
	state_clear_table(&requests->by_line);
}

static struct requests *requests_of(struct process *process)
{
	static const struct state_type type = { sizeof(struct requests), clear_requests,
						AT_ROTATION };
	struct requests *requests = states_get(&process->states, &type);
	if (!requests->sizes)
		*requests = (struct requests){
			.sizes = g_hash_table_new_full(NULL, NULL, NULL, g_free),
			.by_line = g_hash_table_new(NULL, NULL),
			.counted_ns = process->clock_ns,
		};
	return requests;
}

static uint64_t count_of(const struct requests *requests, const struct tally *tally)
{
	return (uint64_t)g_hash_table_lookup(requests->by_line, tally->stack->line);
}

static void on_request(struct process *process, const struct event *event)
{
	probe_load_add_event(process, GROUP_LARGE_REQUESTS);
	/* This also bounds the table. */
	uint64_t bytes = event->memory.size;
	if (process->ended_ns || bytes > MAX_FOUND_CHUNK_BYTES)
		return;
	struct tally *tally = workers_resolve(process, event);
	struct requests *requests = requests_of(process);
	g_hash_table_insert(requests->by_line, tally->stack->line,
			    (void *)(count_of(requests, tally) + 1));
	struct size *size = g_hash_table_lookup(requests->sizes, (void *)bytes);
	if (!size) {
		size = g_new(struct size, 1);
		*size = (struct size){ .taker = tally };
		g_hash_table_insert(requests->sizes, (void *)bytes, size);
	}
	if (size->taker && size->taker->stack->line != tally->stack->line)
		size->taker = NULL;
	size->count++;
}

static void count_coverage(struct process *process)
{
	struct requests *requests = requests_of(process);
	int64_t passed_ns = MAX(process->clock_ns - requests->counted_ns, 0);
	requests->counted_ns += passed_ns;
	requests->watched_ns += passed_ns;
	if (probe_windows_of(process)->open[GROUP_LARGE_REQUESTS])
		requests->probed_ns += passed_ns;
}

static void count_gap(struct process *process)
{
	struct requests *requests = requests_of(process);
	int64_t probed_ns = requests->probed_ns;
	count_coverage(process);
	requests->probed_ns = probed_ns;
}

struct tally *large_requests_only_taker(struct process *process, uint64_t chunk_bytes)
{
	const struct requests *requests = requests_of(process);
	const struct size *size = g_hash_table_lookup(requests->sizes, (void *)chunk_bytes);
	if (!size || !size->taker ||
	    (double)requests->probed_ns < MIN_COVERAGE * (double)requests->watched_ns)
		return NULL;
	double habit = MIN_SHARE_OF_LINE * (double)count_of(requests, size->taker);
	return (double)size->count >= MAX(MIN_REQUESTS, habit) ? size->taker : NULL;
}

const struct source large_requests_source = {
	.on = { [EVENT_LARGE_REQUEST] = on_request },
	.after_gap = count_gap,
	.tidy = count_coverage,
};
