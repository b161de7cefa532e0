#include "record/sinks/handoff.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "record/signals.h"
#include "util/streams.h"

#define LOOK_UP_MS 100
#define BLOCK_BYTES 65536

int handoff_start(struct handoff *handoff, side_job job, const void *context, bool keep_stdout)
{
	if (handoff->gave_up && signals_interrupted_ns())
		return ECANCELED;
	*handoff = (struct handoff){ 0 };
	return side_process_start(&handoff->side, job, context, keep_stdout) ? 0 : errno;
}

static bool await(struct handoff *handoff, short events)
{
	struct pollfd job = { .fd = handoff->side.fd, .events = events };
	for (int64_t since_ns = now_ns(); !handoff->gave_up && poll(&job, 1, LOOK_UP_MS) < 1;)
		handoff->gave_up = signals_give_up(since_ns);
	return !handoff->gave_up;
}

static ssize_t send_block(void *cookie, const char *bytes, size_t size)
{
	struct handoff *handoff = cookie;
	size_t done = 0;
	while (done < size && await(handoff, POLLOUT)) {
		ssize_t sent = send(handoff->side.fd, bytes + done, size - done,
				    MSG_DONTWAIT | MSG_NOSIGNAL);
		if (sent < 0 && errno != EAGAIN)
			break;
		done += (size_t)MAX(sent, 0);
	}
	handoff->bytes += done;
	return (ssize_t)done;
}

static int send_document(struct handoff *handoff, const struct document *document, const char *name,
			 struct report_style style)
{
	FILE *out = fopencookie(handoff, "w", (cookie_io_functions_t){ .write = send_block });
	if (!out)
		return ENOMEM;
	char buffer[BLOCK_BYTES];
	setvbuf(out, buffer, _IOFBF, sizeof(buffer));
	document_print(document, name, style, out);
	bool failed = ferror(out);
	return fclose(out) != 0 || failed ? EIO : 0;
}

int handoff_finish(struct handoff *handoff, const struct document *document, const char *name,
		   struct report_style style, void *answer, size_t answer_size)
{
	int failure = document ? send_document(handoff, document, name, style) : 0;
	/* The job takes a socket that is shut both ways for a document that is cut short. */
	shutdown(handoff->side.fd, failure ? SHUT_RDWR : SHUT_WR);
	bool answered = await(handoff, POLLIN) &&
			recv(handoff->side.fd, answer, answer_size, 0) == (ssize_t)answer_size;
	side_process_end(&handoff->side, handoff->gave_up);
	if (handoff->gave_up)
		return ECANCELED;
	return answered ? 0 : EIO;
}

const char *handoff_strerror(int failure)
{
	return failure == ECANCELED ? "it is stalled, and we were asked to end"
				    : g_strerror(failure);
}

int handoff_copy(int fd, int to_fd)
{
	char block[BLOCK_BYTES];
	ssize_t got = 0;
	while ((got = read(fd, block, sizeof(block))) > 0)
		if (!write_fully(to_fd, block, (size_t)got))
			return errno;
	return got < 0 || poll(&(struct pollfd){ .fd = fd }, 1, 0) != 0 ? EPIPE : 0;
}
