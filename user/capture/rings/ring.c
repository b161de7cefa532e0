#include "capture/rings/ring.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct ring {
	struct preload_ring *shared;
	uint64_t tail;
	struct ring_losses reported;
	uint64_t bad_records, sampling_ns;
};

struct ring *ring_open(int fd)
{
	struct stat status;
	int seals = fcntl(fd, F_GET_SEALS);
	if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &status) != 0 ||
	    status.st_size != sizeof(struct preload_ring))
		return NULL;
	struct preload_ring *shared =
		mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (shared == MAP_FAILED)
		return NULL;
	madvise(shared, sizeof(*shared), MADV_DONTFORK);
	struct ring *ring = g_new0(struct ring, 1);
	ring->shared = shared;
	return ring;
}

void ring_close(struct ring *ring)
{
	ring->shared->demand = DEMAND_NOTHING;
	munmap(ring->shared, sizeof(*ring->shared));
	g_free(ring);
}

void ring_ask(struct ring *ring, struct ring_wishes wishes)
{
	ring->shared->demand = wishes.demand;
	ring->shared->samples_per_sec = wishes.samples_per_sec;
	ring->shared->sample_price = wishes.sample_price;
	ring->shared->code_salt = wishes.code_salt;
	ring->shared->objects_rest = wishes.objects_rest;
}

struct ring_status ring_status(const struct ring *ring)
{
	const struct preload_ring *shared = ring->shared;
	uint64_t head = shared->head;
	uint64_t page = (uint64_t)getpagesize();
	uint64_t used = offsetof(struct preload_ring, data) + MIN(head, PRELOAD_RING_BYTES);
	uint32_t view = shared->object_view;
	return (struct ring_status){
		.start_ns = (int64_t)MIN(shared->start_ns, INT64_MAX),
		.inner_pid = (pid_t)shared->pid,
		.object_view = MIN(view, OBJECTS_IN_ARENAS),
		.used_bytes = (int64_t)((used + page - 1) / page * page),
		.waiting_bytes = head - ring->tail,
	};
}

struct ring_losses ring_take_losses(struct ring *ring)
{
	struct ring_losses before = ring->reported;
	uint64_t frees = ring->shared->lost_frees + ring->bad_records;
	ring->reported = (struct ring_losses){ ring->shared->lost_events + frees,
					       ring->shared->untracked_blocks, frees };
	return (struct ring_losses){ (uint32_t)(ring->reported.events - before.events),
				     (uint32_t)(ring->reported.untracked_blocks -
						before.untracked_blocks),
				     (uint32_t)(frees - before.frees) };
}

int64_t ring_take_sampling_ns(struct ring *ring)
{
	uint64_t before = ring->sampling_ns;
	ring->sampling_ns = ring->shared->sampling_ns;
	return (int64_t)MIN(ring->sampling_ns - before, NS_PER_SEC);
}

bool ring_next_time(struct ring *ring, int64_t *time_ns)
{
	if (!*ring_word(ring->shared, ring->tail))
		return false;
	uint64_t event = ring->tail + sizeof(uint64_t);
	bool is_code = (uint8_t)*ring_word(ring->shared, event) == EVENT_CODE_PART;
	uint64_t time = *ring_word(ring->shared, event + offsetof(struct event, time_ns));
	*time_ns = is_code ? 0 : (int64_t)MIN(time, INT64_MAX);
	return true;
}

static bool makes_sense(const union ring_record *record, uint64_t size)
{
	const struct event *event = &record->event;
	if (event->kind == EVENT_CODE_PART)
		return CODE_PART_HEADER_BYTES + (uint64_t)record->part.size == size;
	if (event->kind == EVENT_SAMPLED_END)
		return !event->depth;
	return event->kind == EVENT_SAMPLED_BLOCK &&
	       sizeof(*event) + event->depth * sizeof(*record->frames) == size &&
	       event->block.size && event->block.growth <= MAX_SAMPLED_BYTES &&
	       event->block.size <= event->block.weight && event->block.weight <= MAX_SAMPLED_BYTES;
}

/* Copies bytes out, and leaves zeros. */
static void move_out(struct ring *ring, void *to, uint64_t size)
{
	uint8_t *data = ring->shared->data;
	uint64_t first = ring_first_piece(ring->tail, size);
	memcpy(to, data + ring->tail % PRELOAD_RING_BYTES, first);
	memcpy((char *)to + first, data, size - first);
	memset(data + ring->tail % PRELOAD_RING_BYTES, 0, first);
	memset(data, 0, size - first);
	ring->tail += size;
}

bool ring_take(struct ring *ring, union ring_record *record)
{
	uint64_t size = 0;
	move_out(ring, &size, sizeof(size));
	size = size <= sizeof(*record) ? size : 0;
	record->event = (struct event){ 0 };
	move_out(ring, record, ring_record_bytes(size) - sizeof(size));
	atomic_store_explicit(&ring->shared->tail, ring->tail, memory_order_release);
	bool is_good = makes_sense(record, size);
	ring->bad_records += !is_good;
	return is_good;
}
