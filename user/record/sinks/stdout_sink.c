#include "record/sinks/stdout_sink.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "record/sinks/handoff.h"

#define MIN_WIDTH 40
#define MAX_WIDTH 1000

struct stream {
	const struct sink_options *options;
	struct handoff handoff;
};

static bool claims(const char *target, const struct sink_options *options)
{
	return strcmp(target, "-") == 0;
}

static void *open_stream(const char *target, const struct sink_options *options, GError **error)
{
	struct stream *stream = g_new0(struct stream, 1);
	stream->options = options;
	return stream;
}

static struct report_style fit_to_stdout(struct report_style style)
{
	struct winsize window;
	const char *columns = getenv("COLUMNS");
	guint64 width = 0;
	if (style.width)
		width = (guint64)style.width;
	else if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col)
		width = window.ws_col;
	else if (columns)
		g_ascii_string_to_unsigned(columns, 10, 1, MAX_WIDTH, &width, NULL);
	style.width = width ? (int)CLAMP(width, MIN_WIDTH, MAX_WIDTH) : 0;
	style.colour = isatty(STDOUT_FILENO) && colour_is_welcome();
	return style;
}

static void copy_to_stdout(int fd, const void *unused)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	int failure = handoff_copy(fd, STDOUT_FILENO);
	send(fd, &failure, sizeof(failure), MSG_NOSIGNAL);
}

static int hand_off(struct handoff *handoff, const struct document *document,
		    struct report_style style)
{
	int answer = 0;
	int failure = handoff_start(handoff, copy_to_stdout, NULL, true);
	if (!failure)
		failure = handoff_finish(handoff, document, "-", style, &answer, sizeof(answer));
	return failure ? failure : answer;
}

/* Outside a capture, Ctrl-C simply kills us. */
static int print_directly(const struct document *document, struct report_style style)
{
	errno = 0;
	document_print(document, "-", style, stdout);
	return fflush(stdout) == 0 && !ferror(stdout) ? 0 : errno;
}

static bool send_to_stream(void *sink, const struct document *document, GError **error)
{
	struct stream *stream = sink;
	struct report_style style = fit_to_stdout(stream->options->style);
	int failure = stream->options->beside_program ? hand_off(&stream->handoff, document, style)
						      : print_directly(document, style);
	/* A reader that has seen enough, such as head, is no failure. */
	return !failure || failure == EPIPE ||
	       fail(error, "cannot write the report: %s", handoff_strerror(failure));
}

const struct sink_kind stdout_sink = {
	.claims = claims,
	.is_stream = true,
	.open = open_stream,
	.send = send_to_stream,
	.close = g_free,
};
