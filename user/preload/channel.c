#include "preload/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "preload/home.h"

#define CHECK_PAUSE_NS 1000000000

static struct channel {
	_Atomic uint64_t checked_ns, checked_tail;
	atomic_bool was_tried;
	struct preload_ring *_Atomic ring;
} * channel;

/* A fork starts with its parent's, since it may be over before the profiler has met it. */
static struct {
	uint32_t samples_per_sec, sample_price, objects_rest;
} first_wishes = { DEFAULT_SAMPLES_PER_SEC, 1, false };

/* Returns -1 with errno set on failure. */
static int call_profiler(void)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 ||
	    connect(fd, (const struct sockaddr *)home_socket(), sizeof(struct sockaddr_un)) == 0)
		return fd;
	int cause = errno;
	close(fd);
	errno = cause;
	return -1;
}

/* The socket does not block, and the descriptor waits in it for the profiler. */
static bool hand_over(int ring_fd)
{
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof(int))];
	} attachment = { .header = { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	memcpy(attachment.room + CMSG_LEN(0), &ring_fd, sizeof(int));
	struct msghdr message = { .msg_iov = &(struct iovec){ "", 1 },
				  .msg_iovlen = 1,
				  .msg_control = &attachment,
				  .msg_controllen = sizeof(attachment) };
	int fd = call_profiler();
	if (fd < 0)
		return false;
	bool sent = sendmsg(fd, &message, MSG_NOSIGNAL) == 1;
	close(fd);
	return sent;
}

static struct preload_ring *share_ring(int fd)
{
	struct preload_ring *ring = NULL;
	if (ftruncate(fd, sizeof(*ring)) != 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) != 0)
		return NULL;
	ring = next.mmap(NULL, sizeof(*ring), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ring == MAP_FAILED)
		return NULL;
	madvise(ring, sizeof(*ring), MADV_DONTFORK);
	ring->start_ns = clock_ns();
	ring->pid = (uint32_t)getpid();
	ring->samples_per_sec = first_wishes.samples_per_sec;
	ring->sample_price = first_wishes.sample_price;
	ring->objects_rest = first_wishes.objects_rest;
	if (hand_over(fd))
		return ring;
	next.munmap(ring, sizeof(*ring));
	return NULL;
}

static struct preload_ring *open_ring(void)
{
	/* Past the limit on a file's size, the kernel sends a signal that kills. */
	struct rlimit file_size;
	if (!home_is_reachable() || getrlimit(RLIMIT_FSIZE, &file_size) != 0 ||
	    file_size.rlim_cur < sizeof(struct preload_ring))
		return NULL;
	int fd = memfd_create("scalene-bpf", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0)
		return NULL;
	struct preload_ring *ring = share_ring(fd);
	close(fd);
	return ring;
}

void channel_start(void)
{
	channel = pages_wiped_on_fork(sizeof(*channel));
	channel_ring();
}

void channel_before_fork(void)
{
	const struct preload_ring *ring = channel ? channel->ring : NULL;
	if (ring) {
		first_wishes.samples_per_sec = ring->samples_per_sec;
		first_wishes.sample_price = ring->sample_price;
		first_wishes.objects_rest = ring->objects_rest;
	}
}

struct preload_ring *channel_ring(void)
{
	if (!channel)
		return NULL;
	if (!channel->was_tried && !atomic_exchange(&channel->was_tried, true)) {
		int given_errno = errno;
		channel->ring = open_ring();
		errno = given_errno;
	}
	struct preload_ring *ring = channel->ring;
	return ring && ring->demand != DEMAND_NOTHING ? ring : NULL;
}

static bool profiler_is_gone(void)
{
	if (!home_is_reachable())
		return home_is_removed();
	int fd = call_profiler();
	if (fd >= 0)
		close(fd);
	return fd < 0 && errno == ECONNREFUSED;
}

void channel_check_listener(void)
{
	struct preload_ring *ring = channel_ring();
	if (!ring || !channel_eighths_full(ring))
		return;
	uint64_t now = clock_ns();
	if (now - channel->checked_ns < CHECK_PAUSE_NS)
		return;
	channel->checked_ns = now;
	/* A sandbox may forbid the calls, so none is made while the profiler is only slow. */
	uint64_t mark = ring->tail + 1;
	if (atomic_exchange(&channel->checked_tail, mark) != mark || !profiler_is_gone())
		return;
	ring->lost_frees++; /* in case it was only stopped while someone cleaned up */
	ring->demand = DEMAND_NOTHING;
}

unsigned channel_eighths_full(const struct preload_ring *ring)
{
	uint64_t tail = ring->tail;
	return (unsigned)LESSER((ring->head - tail) / (PRELOAD_RING_BYTES / 8), 8);
}

bool channel_send(struct preload_ring *ring, const void *record, size_t size, enum ring_share share)
{
	uint64_t bytes = ring_record_bytes(size);
	uint64_t head = 0;
	do {
		uint64_t tail = ring->tail;
		head = ring->head;
		if (head + bytes - tail > PRELOAD_RING_BYTES / 8 * share)
			return false;
	} while (!atomic_compare_exchange_weak(&ring->head, &head, head + bytes));

	uint64_t position = head + sizeof(uint64_t);
	uint64_t first = ring_first_piece(position, size);
	copy_bytes(ring->data + position % PRELOAD_RING_BYTES, record, first);
	copy_bytes(ring->data, (const char *)record + first, size - first);
	atomic_store_explicit(ring_word(ring, head), size, memory_order_release);
	return true;
}
