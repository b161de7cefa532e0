#include "preload/reports.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "preload/usdt.h"

/* The mean gap doubles with every so many blocks that are tracked, or their table would fill. */
#define TRACKED_PER_LEVEL 12288
#define LEVEL_WHILE_OFF 4
/* A sample that takes longer counts as several, so the allowed rate also bounds their time. */
#define SAMPLE_NS 4000
/* Longer than this many, and the CPU was most likely taken away meanwhile. */
#define MAX_SAMPLE_COST 16
/* A tracer has a budget of its own, and a second trap at the block's end. */
#define TRACED_SAMPLE_COST 4

_Thread_local bool reports_muted;
_Thread_local unsigned reports_releases;

__attribute__((used, section(".probes"))) volatile unsigned short tracers;

static bool has_started;
static struct module_range loader, allocator;
static enum object_view object_view;

void report_object_view(enum object_view view)
{
	object_view = view;
	struct preload_ring *ring = channel_ring();
	if (ring)
		ring->object_view = view;
}

static void after_fork(void)
{
	frames_after_fork();
	sampling_restart();
	report_object_view(object_view);
}

void reports_start(bool is_launched)
{
	loader = module_around(getauxval(AT_BASE));
	allocator = module_around((uintptr_t)next.malloc);
	void *family = next.mmap(NULL, sizeof(struct sampling_debts), PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (family != MAP_FAILED)
		sampling_keep_debts_in(family);
	has_started = frames_start() && tracked_start() &&
		      pthread_atfork(channel_before_fork, NULL, after_fork) == 0;
	if (has_started && is_launched)
		channel_start();
}

bool reports_have_started(void)
{
	return has_started;
}

bool reports_are_wanted(void)
{
	return channel_ring() || (has_started && tracers);
}

bool reports_want_objects(void)
{
	const struct preload_ring *ring = channel_ring();
	return ring ? !ring->objects_rest : reports_are_wanted();
}

/*
 * The loader allocates while it moves a thread's variables, which the interpreter's functions then
 * must not touch.
 */
static bool may_report(uintptr_t caller)
{
	if (reports_muted || !reports_are_wanted())
		return false;
	const struct preload_ring *ring = channel_ring();
	return (!ring || ring->demand == DEMAND_ALL) && !module_has(loader, caller) &&
	       !frames_interpreter_is_finalizing();
}

static struct sampling_limits current_limits(void)
{
	const struct preload_ring *ring = channel_ring();
	unsigned level = tracked_total() / TRACKED_PER_LEVEL;
	if (!ring)
		return (struct sampling_limits){ DEFAULT_SAMPLES_PER_SEC, level };
	/* If the profiler falls behind, fewer samples are better than lost ones. */
	unsigned eighths = channel_eighths_full(ring);
	level = GREATER(level, eighths < 2 ? 0 : eighths + 2);
	return (struct sampling_limits){ ring->samples_per_sec,
					 GREATER(level, ring->demand ? LEVEL_WHILE_OFF : 0) };
}

static struct sample decide(size_t class, size_t size, uintptr_t caller)
{
	struct sample sample = { class, 1, caller };
	int given_errno = errno;
	channel_check_listener();
	if (!reports_are_wanted())
		sampling_rest(class);
	else if (size < EXACT_BYTES)
		sample.scale = sampling_decide(class, size, current_limits());
	if (sample.scale && !may_report(caller))
		sample.scale = 0;
	errno = given_errno;
	return sample;
}

struct sample sample_block(size_t size, uintptr_t caller)
{
	return decide(class_of_block(LESSER(size, EXACT_BYTES - 1)), size, caller);
}

struct sample sample_object(size_t size, uintptr_t caller)
{
	return decide(class_of_object(size), size, caller);
}

static struct event new_event(const struct preload_ring *ring, enum event_kind kind,
			      const void *address, size_t size)
{
	static _Thread_local uint32_t tid, pid_with_tid;
	if (pid_with_tid != ring->pid) {
		pid_with_tid = ring->pid;
		tid = (uint32_t)gettid();
	}
	return (struct event){ .kind = kind,
			       .tid = tid,
			       .time_ns = clock_ns(),
			       .block = { .address = (uintptr_t)address, .size = size } };
}

static bool send_with_frames(struct preload_ring *ring, const struct event *event)
{
	reports_muted = true;
	bool sent = channel_eighths_full(ring) < SHARE_OF_BLOCKS && frames_send(ring, event);
	reports_muted = false;
	if (!sent)
		ring->lost_events++;
	return sent;
}

static void fire_free(const void *block)
{
	PROBE("otel_memory", "free", "8@%0", "r"(block));
}

static void send_block(struct preload_ring *ring, struct event event, bool is_tracked)
{
	const void *block = (const void *)event.block.address;
	if (!is_tracked) {
		event.block.address = 0;
		ring->untracked_blocks++;
	}
	if (!send_with_frames(ring, &event))
		tracked_remove(block);
}

/* Tells the profiler how long a sample took, and returns how many it counts as. */
static unsigned count_sample(struct preload_ring *ring, uint64_t start_ns)
{
	uint64_t taken_ns = LESSER(clock_ns() - start_ns, MAX_SAMPLE_COST * SAMPLE_NS - 1);
	atomic_fetch_add_explicit(&ring->sampling_ns, taken_ns, memory_order_relaxed);
	return (unsigned)(1 + taken_ns / SAMPLE_NS) * ring->sample_price;
}

void report_block(struct sample sample, const void *block, size_t size, size_t growth)
{
	if (!sample.scale || !block)
		return;
	int given_errno = errno;
	uint64_t start_ns = clock_ns();
	uint64_t weight = (uint64_t)(sample.scale * (double)size + 0.5);
	bool is_tracked = tracked_add(block);
	struct block_details details = { .growth = growth, .caller = sample.caller };
	PROBE("otel_memory", "alloc", "8@%0 8@%1 8@%2 8@%3", "r"(block), "r"(size), "r"(weight),
	      "r"(&details), "m"(details));
	if (!is_tracked)
		fire_free(block);
	unsigned cost = TRACED_SAMPLE_COST;
	struct preload_ring *ring = channel_ring();
	if (ring) {
		struct event event = new_event(ring, EVENT_SAMPLED_BLOCK, block, size);
		event.block.growth = growth;
		event.block.weight = weight;
		event.user.ip = sample.caller;
		send_block(ring, event, is_tracked);
		cost = count_sample(ring, start_ns);
	}
	if (size < EXACT_BYTES)
		sampling_charge(sample.class, cost);
	errno = given_errno;
}

/* What the interpreter frees while it shuts down says nothing about the program. */
static void send_end(const void *address, size_t size)
{
	struct preload_ring *ring = channel_ring();
	if (!ring || frames_interpreter_is_finalizing())
		return;
	struct event event = new_event(ring, EVENT_SAMPLED_END, address, size);
	if (!channel_send(ring, &event, offsetof(struct event, block.growth), SHARE_OF_FREES))
		ring->lost_frees++;
}

void report_free(const void *block)
{
	int given_errno = errno;
	frames_let_walks_end();
	if (tracked_remove(block)) {
		fire_free(block);
		reports_releases++;
		send_end(block, 0);
	}
	errno = given_errno;
}

void report_unmapping(const void *start, size_t size)
{
	int given_errno = errno;
	frames_let_walks_end();
	reports_releases++;
	if (size && !reports_muted)
		send_end(start, size);
	errno = given_errno;
}

void report_mapping(struct mapping_change change)
{
	/* What an allocator maps comes out again in its blocks. */
	if (!may_report(change.caller) || module_has(allocator, change.caller))
		return;
	struct block_details details = { change.size - LESSER(change.old_size, change.size),
					 change.caller, (uintptr_t)change.old_start,
					 change.old_size };
	PROBE("scalene_bpf", "mapping", "8@%0 8@%1 8@%1 8@%2", "r"(change.start), "r"(change.size),
	      "r"(&details), "m"(details));
	struct preload_ring *ring = channel_ring();
	if (!ring)
		return;
	int given_errno = errno;
	struct event event = new_event(ring, EVENT_SAMPLED_BLOCK, change.start, change.size);
	event.flags = change.is_arena ? FLAG_RESERVATION : 0;
	event.block.growth = details.growth;
	event.block.weight = change.size;
	event.block.old_address = details.old_address;
	event.block.old_size = details.old_size;
	event.user.ip = change.caller;
	send_with_frames(ring, &event);
	errno = given_errno;
}
