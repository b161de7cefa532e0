#include "capture/bpf/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/bpf/guard_process.h"
#include "util/packets.h"

#define WAITING_HEARTBEAT_MS 100

struct guard {
	int fd; /* -1 once the guard has died */
	struct guard_clocks clocks;
	uint64_t last_set;
	GQueue unsent; /* struct unsent_order: the socket was full */
};

struct unsent_order {
	struct guard_order order;
	int file_fd;
};

static void unsent_order_destroy(void *unsent)
{
	close_fd(&((struct unsent_order *)unsent)->file_fd);
	g_free(unsent);
}

/* By way of a child that exits at once: the guard outlives us, and must not be ours to reap. */
static bool spawn(int fd, const int *program_fds, unsigned count, struct guard_clocks clocks)
{
	pid_t child = fork();
	if (child == 0) {
		/* Out of reach of the terminal, and of signals to our group. */
		setsid();
		pid_t guard = fork();
		if (guard == 0)
			guard_process_run(fd, program_fds, count, clocks);
		_exit(0);
	}
	if (child > 0)
		TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	return child > 0;
}

struct guard *guard_start(const int *program_fds, unsigned count, int64_t *dropped_ns)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
		return NULL;
	SCOPED_FD int far_end = ends[1];
	struct guard *guard = g_new0(struct guard, 1);
	guard->fd = ends[0];
	guard->clocks = (struct guard_clocks){ mmap(NULL, sizeof(int64_t), PROT_READ | PROT_WRITE,
						    MAP_SHARED | MAP_ANONYMOUS, -1, 0),
					       dropped_ns };
	if (guard->clocks.heartbeat_ns != MAP_FAILED &&
	    spawn(far_end, program_fds, count, guard->clocks))
		return guard;
	int cause = errno;
	guard_stop(guard);
	errno = cause;
	return NULL;
}

void guard_stop(struct guard *guard)
{
	if (!guard)
		return;
	shutdown(guard->fd, SHUT_RDWR); /* another child of ours may have a copy */
	close_fd(&guard->fd);
	if (guard->clocks.heartbeat_ns != MAP_FAILED)
		munmap(guard->clocks.heartbeat_ns, sizeof(int64_t));
	g_queue_clear_full(&guard->unsent, unsent_order_destroy);
	g_free(guard);
}

void guard_heartbeat(struct guard *guard)
{
	/* Orders that wait may be to close, and then it is as if nobody governed. */
	const struct unsent_order *waiting = g_queue_peek_head(&guard->unsent);
	if (!waiting)
		__atomic_store_n(guard->clocks.heartbeat_ns, now_ns(), __ATOMIC_SEQ_CST);
}

int64_t guard_dropped_ns(const struct guard *guard)
{
	return __atomic_load_n(guard->clocks.dropped_ns, __ATOMIC_SEQ_CST);
}

void guard_acknowledge_drop(struct guard *guard)
{
	guard_heartbeat(guard);
	__atomic_store_n(guard->clocks.dropped_ns, 0, __ATOMIC_SEQ_CST);
}

static bool send_order(const struct guard *guard, const struct guard_order *order, int file_fd)
{
	return packet_send(guard->fd, order, sizeof(*order), &file_fd, file_fd >= 0);
}

static void give_order(struct guard *guard, const struct guard_order *order, int file_fd)
{
	guard_heartbeat(guard);
	if (g_queue_is_empty(&guard->unsent) && send_order(guard, order, file_fd))
		return;
	struct unsent_order unsent = { *order, fcntl(file_fd, F_DUPFD_CLOEXEC, 0) };
	g_queue_push_tail(&guard->unsent, g_memdup2(&unsent, sizeof(unsent)));
}

uint64_t guard_attach(struct guard *guard, const struct uprobe_request *requests, unsigned count)
{
	struct guard_order order = { .set = ++guard->last_set, .request_count = count };
	memcpy(order.requests, requests, count * sizeof(*requests));
	give_order(guard, &order, requests->file_fd);
	return order.set;
}

void guard_close(struct guard *guard, uint64_t set)
{
	give_order(guard, &(struct guard_order){ .set = set }, -1);
}

/* Sends what waits, as far as there is room. Returns true, with a reply, if an order failed. */
static bool send_unsent(struct guard *guard, struct guard_reply *reply)
{
	for (struct unsent_order *unsent = NULL; (unsent = g_queue_peek_head(&guard->unsent));) {
		bool sent = send_order(guard, &unsent->order, unsent->file_fd);
		if (!sent && errno == EAGAIN)
			return false;
		*reply = (struct guard_reply){ unsent->order.set,
					       errno == EPIPE || errno == EBADF ? ECHILD : errno,
					       !unsent->order.request_count };
		unsent_order_destroy(g_queue_pop_head(&guard->unsent));
		if (!sent)
			return true;
	}
	return false;
}

bool guard_next_reply(struct guard *guard, int64_t until_ns, struct guard_reply *reply)
{
	for (;;) {
		if (send_unsent(guard, reply))
			return true;
		if (guard->fd < 0)
			return false;
		guard_heartbeat(guard);
		int64_t wait_ms = CLAMP((until_ns - now_ns()) / NS_PER_MS, 0, WAITING_HEARTBEAT_MS);
		struct pollfd watched = { guard->fd, POLLIN | (guard->unsent.length ? POLLOUT : 0),
					  0 };
		poll(&watched, 1, (int)wait_ms);
		if (watched.revents & ~POLLOUT) {
			if (packet_receive(guard->fd, reply, sizeof(*reply), NULL, 0) ==
			    sizeof(*reply))
				return true;
			/* Its links went with it. */
			close_fd(&guard->fd);
			__sync_bool_compare_and_swap(guard->clocks.dropped_ns, 0, now_ns());
		} else if (!wait_ms) {
			return false;
		}
	}
}
