#include "util/streams.h"

#include <errno.h>
#include <glib.h>
#include <poll.h>
#include <unistd.h>

#define MAX_WAITING_BYTES (64 << 10)
#define MOMENT_MICROSECONDS 100000

static struct {
	pid_t process; /* a fork of it has no writer */
	GMutex lock;
	GCond changed;
	GString *waiting;
	unsigned dropped;
	bool behind;
} queue;

bool write_fully(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(fd, (const char *)bytes + done, size - done);
		if (written >= 0)
			done += (size_t)written;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			return false;
	}
	return true;
}

G_GNUC_NORETURN static void *write_for_ever(void *unused)
{
	g_mutex_lock(&queue.lock);
	for (;;) {
		while (!queue.waiting->len) {
			queue.behind = false;
			g_cond_broadcast(&queue.changed);
			g_cond_wait(&queue.changed, &queue.lock);
		}
		GString *text = queue.waiting;
		if (queue.dropped)
			g_string_append_printf(
				text,
				"scalene-bpf: %u messages were lost while stderr was stalled\n",
				queue.dropped);
		queue.waiting = g_string_new(NULL);
		queue.dropped = 0;
		g_mutex_unlock(&queue.lock);
		write_fully(STDERR_FILENO, text->str, text->len);
		g_string_free(text, TRUE);
		g_mutex_lock(&queue.lock);
	}
}

void stderr_start_queue(void)
{
	queue.waiting = g_string_new(NULL);
	queue.process = getpid();
	g_thread_unref(g_thread_new("messages", write_for_ever, NULL));
}

bool stderr_is_behind(void)
{
	g_mutex_lock(&queue.lock);
	bool behind = queue.behind;
	g_mutex_unlock(&queue.lock);
	return behind;
}

bool stderr_await_queue(void)
{
	if (queue.process != getpid())
		return true;
	gint64 end = g_get_monotonic_time() + MOMENT_MICROSECONDS;
	g_mutex_lock(&queue.lock);
	while (queue.behind && g_cond_wait_until(&queue.changed, &queue.lock, end))
		;
	bool written = !queue.behind;
	g_mutex_unlock(&queue.lock);
	return written;
}

void stderr_put(const char *text)
{
	if (queue.process != getpid()) {
		write_fully(STDERR_FILENO, text, strlen(text));
		return;
	}
	g_mutex_lock(&queue.lock);
	bool was_behind = queue.behind;
	if (queue.waiting->len < MAX_WAITING_BYTES)
		g_string_append(queue.waiting, text);
	else
		queue.dropped++;
	queue.behind = true;
	g_cond_broadcast(&queue.changed);
	g_mutex_unlock(&queue.lock);
	/* While the stream flows, this keeps a message ahead of the output that follows it. */
	if (!was_behind)
		stderr_await_queue();
}
