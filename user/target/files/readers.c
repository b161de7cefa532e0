#include "target/files/readers.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/packets.h"

#define MAX_READERS 16
/* Waits are counted in these. An answer within the first costs nothing. */
#define SLICE_MS 10
/* Of our time, the budgets grow back by one part in this many. */
#define WAITING_FACTOR 10
/* A reader that is only short of a CPU, or has much to copy, is given this long. */
#define MAX_WORK_NS (5 * NS_PER_SEC)
#define LATE_ANSWER_LIFE_NS (60 * NS_PER_SEC)

static const struct {
	int64_t one_ns, burst_ns;
} limits[HASTES] = {
	[HURRIED] = { 200 * NS_PER_MS, 400 * NS_PER_MS },
	[PATIENT] = { 1500 * NS_PER_MS, 4 * NS_PER_SEC },
};

struct reader {
	pid_t pid; /* 0 for an empty place */
	int socket_fd;
	volatile unsigned *suspect; /* shared with it; see reading_perform() */
	int64_t asked_ns;           /* 0 while it is idle */
	struct reading_request request;
	uint64_t device; /* these two are of the request's mapping, if it has one */
	char *mapped_path;
};

static struct {
	struct reader readers[MAX_READERS];
	int64_t repaid_ns[HASTES]; /* when each budget will be whole again */
} pool;

void reading_clear(struct reading *reading)
{
	for (int i = 0; i < READING_FDS; i++)
		close_fd(&reading->fds[i]);
}

struct reading reading_failed(int failure)
{
	return (struct reading){ .answer.failure = failure, .fds = { -1, -1 } };
}

G_GNUC_NORETURN static void serve(int socket_fd, volatile unsigned *suspect)
{
	/* If it hangs, it must hold no probe, pipe or terminal open. */
	if (dup2(socket_fd, 0) != 0 || syscall(SYS_close_range, 1, ~0U, 0) != 0 || chdir("/") != 0)
		_exit(1);
	prctl(PR_SET_NAME, "scalene-reader");
	struct reading_request request;
	int root_fd = -1;
	while (packet_receive(0, &request, sizeof(request), &root_fd, 1) == sizeof(request)) {
		SCOPED_READING struct reading reading = reading_failed(0);
		reading.answer = reading_perform(&request, root_fd, reading.fds, suspect);
		close_fd(&root_fd);
		unsigned count = reading.answer.failure ? 0 : 1 + (request.kind != READING_STATUS);
		if (!packet_send(0, &reading.answer, sizeof(reading.answer), reading.fds, count))
			break;
	}
	_exit(0);
}

/* Returns an errno, or 0. */
static int start(struct reader *reader)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
		return errno;
	unsigned *suspect = mmap(NULL, sizeof(*suspect), PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	/* Signals to our group are not for it: the profile is written after Ctrl-C. */
	sigset_t all;
	sigset_t before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pid_t pid = suspect == MAP_FAILED ? -1 : fork();
	if (pid == 0)
		serve(ends[1], suspect);
	int failure = pid < 0 ? errno : 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	close_fd(&ends[1]);
	if (!failure) {
		*reader = (struct reader){ .pid = pid, .socket_fd = ends[0], .suspect = suspect };
		return 0;
	}
	close_fd(&ends[0]);
	if (suspect != MAP_FAILED)
		munmap(suspect, sizeof(*suspect));
	return failure;
}

static bool has_spoken(const struct reader *reader, int wait_ms)
{
	return poll(&(struct pollfd){ .fd = reader->socket_fd, .events = POLLIN }, 1, wait_ms) > 0;
}

static bool is_stalled(const struct reader *reader)
{
	return reader->asked_ns && !has_spoken(reader, 0);
}

static void stop(struct reader *reader)
{
	if (!reader->pid)
		return;
	/* One that waits for a mount may outlast even SIGKILL. */
	int flags = is_stalled(reader) ? WNOHANG : 0;
	if (waitpid(reader->pid, NULL, WNOHANG) == 0 && kill(reader->pid, SIGKILL) == 0)
		TEMP_FAILURE_RETRY(waitpid(reader->pid, NULL, flags));
	close_fd(&reader->socket_fd);
	munmap((void *)reader->suspect, sizeof(*reader->suspect));
	g_free(reader->mapped_path);
	*reader = (struct reader){ 0 };
}

void readers_stop(void)
{
	for (int i = 0; i < MAX_READERS; i++)
		stop(&pool.readers[i]);
}

static bool is_running(const struct reader *reader)
{
	struct proc_stat stat;
	return proc_stat_of(reader->pid, &stat) && stat.state == 'R';
}

static bool await_answer(const struct reader *reader, enum haste haste)
{
	int64_t *repaid_ns = &pool.repaid_ns[haste];
	int64_t time_ns = now_ns();
	int64_t age_ns = time_ns - reader->asked_ns;
	bool is_repeated = age_ns > SLICE_MS * NS_PER_MS;
	int64_t owed_ns = MAX(*repaid_ns - time_ns, 0) / WAITING_FACTOR;
	int64_t left_ns = MIN(limits[haste].one_ns - age_ns, limits[haste].burst_ns - owed_ns);
	if (left_ns <= 0 && is_repeated)
		return has_spoken(reader, 0);
	while (!has_spoken(reader, SLICE_MS)) {
		if (is_running(reader) && now_ns() - reader->asked_ns < MAX_WORK_NS)
			continue;
		*repaid_ns = MAX(*repaid_ns, now_ns()) + SLICE_MS * NS_PER_MS * WAITING_FACTOR;
		left_ns -= SLICE_MS * NS_PER_MS;
		if (left_ns <= 0)
			return has_spoken(reader, 0);
	}
	return true;
}

static struct reading take_answer(struct reader *reader)
{
	struct reading reading;
	ssize_t got = packet_receive(reader->socket_fd, &reading.answer, sizeof(reading.answer),
				     reading.fds, READING_FDS);
	reader->asked_ns = 0;
	if (got != sizeof(reading.answer)) {
		stop(reader);
		return reading_failed(EIO);
	}
	/* The kernel drops descriptors that we have no room for. */
	int last = reader->request.kind == READING_STATUS ? READING_HANDLE : READING_CONTENTS;
	if (!reading.answer.failure && reading.fds[last] < 0) {
		reading_clear(&reading);
		return reading_failed(EMFILE);
	}
	return reading;
}

static bool is_same(const struct reading_request *a, const struct reading_request *b)
{
	return a->kind == b->kind && a->root == b->root && a->uid == b->uid && a->gid == b->gid &&
	       a->capabilities == b->capabilities && a->group_count == b->group_count &&
	       memcmp(a->groups, b->groups, a->group_count * sizeof(gid_t)) == 0 &&
	       strcmp(a->path, b->path) == 0;
}

static bool shares_device(const struct reader *reader, const struct mapping *mapping)
{
	return reader->mapped_path && reader->device == mapping->device;
}

static bool shares_mount(const struct reader *reader, const struct reading_request *request,
			 const struct mapping *mapping)
{
	if (mapping)
		return shares_device(reader, mapping);
	unsigned length = MIN(*reader->suspect, PATH_MAX - 1);
	return reader->request.root == request->root && length &&
	       strncmp(reader->request.path, request->path, length) == 0 &&
	       (request->path[length] == '/' || !request->path[length]);
}

/* An idle reader, or else an empty place, or else one whose late answer nobody has come for. */
static struct reader *free_reader(void)
{
	struct reader *empty = NULL;
	struct reader *oldest = NULL;
	for (struct reader *reader = pool.readers; reader < pool.readers + MAX_READERS; reader++) {
		if (!reader->pid)
			empty = reader;
		else if (!reader->asked_ns)
			return reader;
		else if (!is_stalled(reader) && (!oldest || reader->asked_ns < oldest->asked_ns))
			oldest = reader;
	}
	if (empty || !oldest)
		return empty;
	struct reading unwanted = take_answer(oldest);
	reading_clear(&unwanted);
	return oldest;
}

static struct reader *already_asked(const struct reading_request *request)
{
	for (struct reader *reader = pool.readers; reader < pool.readers + MAX_READERS; reader++)
		if (reader->asked_ns && now_ns() - reader->asked_ns < LATE_ANSWER_LIFE_NS &&
		    is_same(&reader->request, request))
			return reader;
	return NULL;
}

static int send_request(struct reader *reader, const struct reading_request *request, int root_fd,
			const struct mapping *mapping)
{
	int failure = reader->pid ? 0 : start(reader);
	if (failure)
		return failure;
	*reader->suspect = 0;
	if (!packet_send(reader->socket_fd, request, sizeof(*request), &root_fd, root_fd >= 0)) {
		stop(reader);
		return EIO;
	}
	g_free(reader->mapped_path);
	reader->mapped_path = mapping ? g_strdup(mapping->path) : NULL;
	reader->device = mapping ? mapping->device : 0;
	reader->request = *request;
	reader->asked_ns = now_ns();
	return 0;
}

struct reading readers_ask(const struct reading_request *request, int root_fd,
			   const struct mapping *mapping, enum haste haste)
{
	struct reader *reader = already_asked(request);
	if (!reader) {
		for (const struct reader *other = pool.readers; other < pool.readers + MAX_READERS;
		     other++)
			if (other->asked_ns && shares_mount(other, request, mapping) &&
			    !await_answer(other, haste))
				return reading_failed(ETIMEDOUT);
		reader = free_reader();
		int failure = reader ? send_request(reader, request, root_fd, mapping) : ETIMEDOUT;
		if (failure)
			return reading_failed(failure);
	}
	return await_answer(reader, haste) ? take_answer(reader) : reading_failed(ETIMEDOUT);
}

bool readers_wait_for(const struct mapping *mapping)
{
	for (struct reader *reader = pool.readers; reader < pool.readers + MAX_READERS; reader++)
		if (shares_device(reader, mapping) && is_stalled(reader))
			return true;
	return false;
}

char *readers_stalled_path(void)
{
	for (struct reader *reader = pool.readers; reader < pool.readers + MAX_READERS; reader++)
		if (is_stalled(reader))
			return g_utf8_make_valid(reader->mapped_path ? reader->mapped_path
								     : reader->request.path,
						 -1);
	return NULL;
}
