/*
 * It is forked from a process with threads, so it keeps to libc, whose locks survive that. Making
 * or closing a link waits for the kernel, so each gets a thread, and the loop that watches never
 * waits.
 */
#include "capture/bpf/guard_process.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/queue.h>
#include <unistd.h>

#include "util/packets.h"

#define THREAD_STACK_BYTES (256 << 10)
#define MAX_LINKS (MAX_GUARD_REQUESTS * MAX_PROBES)

struct link_set {
	LIST_ENTRY(link_set) entry;
	struct guard_order order;
	int file_fd;
	int fds[MAX_LINKS];
	unsigned count;
	bool busy; /* a thread is making or closing its links */
	bool doomed;
	bool closing_was_ordered;
};

static int profiler_fd;
static pthread_attr_t small_stack;
/* Guards the list, and the flags of its sets. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t set_gone = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, link_set) sets;

/* It never waits, since the profiler may have stopped reading. */
static bool reply(uint64_t set, int failure, bool closed)
{
	struct guard_reply answer = { set, failure, closed };
	return packet_send(profiler_fd, &answer, sizeof(answer), NULL, 0);
}

static void *close_link(void *fd)
{
	close(GPOINTER_TO_INT(fd));
	return NULL;
}

static void close_links(const int *fds, unsigned count)
{
	pthread_t threads[MAX_LINKS];
	unsigned started = 0;
	for (unsigned i = 0; i < count; i++) {
		void *fd = GINT_TO_POINTER(fds[i]);
		if (i + 1 < count &&
		    pthread_create(&threads[started], &small_stack, close_link, fd) == 0)
			started++;
		else
			close_link(fd);
	}
	while (started)
		pthread_join(threads[--started], NULL);
}

static void forget(struct link_set *set)
{
	if (set->closing_was_ordered)
		reply(set->order.set, 0, true);
	LIST_REMOVE(set, entry);
	free(set);
	pthread_cond_signal(&set_gone);
}

static void *close_set(void *data)
{
	struct link_set *set = data;
	close_links(set->fds, set->count);
	pthread_mutex_lock(&lock);
	forget(set);
	pthread_mutex_unlock(&lock);
	return NULL;
}

static void *make_set(void *data)
{
	struct link_set *set = data;
	int failure = 0;
	for (unsigned i = 0; i < set->order.request_count && !failure; i++) {
		set->order.requests[i].file_fd = set->file_fd;
		failure = uprobes_link(&set->order.requests[i], set->fds, &set->count);
	}
	close(set->file_fd);

	pthread_mutex_lock(&lock);
	set->doomed |= !reply(set->order.set, failure, false) || failure;
	bool doomed = set->busy = set->doomed;
	pthread_mutex_unlock(&lock);
	return doomed ? close_set(set) : NULL;
}

/* Returns 0 or an errno. */
static int start_work(struct link_set *set, void *(*work)(void *))
{
	pthread_t thread;
	int failure = pthread_create(&thread, &small_stack, work, set);
	if (!failure)
		pthread_detach(thread);
	set->busy = true;
	return failure;
}

/* It may be gone afterwards. */
static void doom(struct link_set *set)
{
	set->doomed = true;
	if (set->busy || start_work(set, close_set) == 0)
		return;
	close_links(set->fds, set->count);
	forget(set);
}

static void attach(const struct guard_order *order, int file_fd)
{
	/* The kernel leaves out a descriptor that we have no room for. */
	struct link_set *set = file_fd < 0 ? NULL : malloc(sizeof(*set));
	int failure = file_fd < 0 ? EMFILE : ENOMEM;
	if (set) {
		*set = (struct link_set){ .order = *order, .file_fd = file_fd };
		failure = start_work(set, make_set);
	}
	if (!failure) {
		LIST_INSERT_HEAD(&sets, set, entry);
		return;
	}
	reply(order->set, failure, false);
	close_fd(&file_fd);
	free(set);
}

static void detach(uint64_t number)
{
	for (struct link_set *set = LIST_FIRST(&sets); set; set = LIST_NEXT(set, entry)) {
		if (set->order.set == number) {
			set->closing_was_ordered = true;
			doom(set);
			return;
		}
	}
	reply(number, 0, true);
}

static void doom_all(void)
{
	for (struct link_set *set = LIST_FIRST(&sets), *next = NULL; set; set = next) {
		next = LIST_NEXT(set, entry);
		doom(set);
	}
}

/* Drops every link if the profiler is late. Returns how long to wait for it, as poll() takes that.
 */
static int watch_profiler(struct guard_clocks clocks)
{
	bool holds_links = false;
	for (struct link_set *set = LIST_FIRST(&sets); set; set = LIST_NEXT(set, entry))
		holds_links |= !set->doomed;
	if (!holds_links)
		return -1;
	int64_t time_ns = now_ns();
	int64_t left_ns = __atomic_load_n(clocks.heartbeat_ns, __ATOMIC_SEQ_CST) +
			  GUARD_PATIENCE_NS - time_ns;
	if (left_ns > 0)
		return (int)(left_ns / NS_PER_MS) + 1;
	__sync_bool_compare_and_swap(clocks.dropped_ns, 0, time_ns);
	doom_all();
	return -1;
}

/* Whoever reads our output must not wait for the guard, and the tracepoints must not either. */
static void close_all_but(int fd, const int *program_fds, unsigned count)
{
	int highest = fd;
	for (unsigned i = 0; i < count; i++)
		highest = MAX(highest, program_fds[i]);
	for (int other = 0; other < highest; other++) {
		bool kept = other == fd;
		for (unsigned i = 0; i < count; i++)
			kept |= other == program_fds[i];
		if (!kept)
			close(other);
	}
	closefrom(highest + 1);
}

void guard_process_run(int fd, const int *program_fds, unsigned count, struct guard_clocks clocks)
{
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	/* So that stopping the profiler by name does not stop its guard too. */
	prctl(PR_SET_NAME, "probe-guard");
	close_all_but(fd, program_fds, count);
	profiler_fd = fd;
	pthread_attr_init(&small_stack);
	pthread_attr_setstacksize(&small_stack, THREAD_STACK_BYTES);

	for (int wait_ms = -1;;) {
		struct guard_order order;
		int file_fd = -1;
		bool ordered = poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, wait_ms) > 0;
		if (ordered &&
		    packet_receive(fd, &order, sizeof(order), &file_fd, 1) != sizeof(order))
			break;
		pthread_mutex_lock(&lock);
		if (ordered && order.request_count)
			attach(&order, file_fd);
		else if (ordered)
			detach(order.set);
		wait_ms = watch_profiler(clocks);
		pthread_mutex_unlock(&lock);
	}

	/* An exit would close them too, but one after another. */
	pthread_mutex_lock(&lock);
	doom_all();
	while (!LIST_EMPTY(&sets))
		pthread_cond_wait(&set_gone, &lock);
	_exit(0);
}
