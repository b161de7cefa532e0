#include "util/util.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

#include "util/streams.h"

bool fail(GError **error, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_set_error_literal(error, g_quark_from_static_string("scalene-bpf"), 0, text);
	return false;
}

void say(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_autofree char *safe = printable(text);
	g_autofree char *line = g_strdup_printf("scalene-bpf: %s\n", safe);
	stderr_put(line);
}

/* These reorder the text around them, or break the line, without being control characters. */
static bool disturbs_layout(gunichar character)
{
	return (character >= 0x2028 && character <= 0x202e) ||
	       (character >= 0x2066 && character <= 0x2069);
}

char *printable(const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	GString *result = g_string_new(NULL);
	for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);
		if (character < ' ')
			character += 0x2400; /* its picture in the Control Pictures block */
		else if (g_unichar_iscntrl(character) || disturbs_layout(character))
			character = 0xfffd;
		g_string_append_unichar(result, character);
	}
	return g_string_free(result, FALSE);
}

bool colour_is_welcome(void)
{
	const char *no_colour = g_getenv("NO_COLOR");
	return !(no_colour && no_colour[0]) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

static int64_t read_clock(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_SEC + now.tv_nsec;
}

int64_t now_ns(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

int64_t thread_cpu_ns(void)
{
	return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

void close_fd(int *fd)
{
	int pending = errno;
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = pending;
}

GString *read_to_end(int fd, size_t limit)
{
	GString *text = g_string_new(NULL);
	char buffer[16384];
	ssize_t got = 0;
	while (text->len <= limit && (got = read(fd, buffer, sizeof(buffer))) > 0)
		g_string_append_len(text, buffer, got);
	if (got == 0)
		return text;
	int cause = got < 0 ? errno : EFBIG;
	g_string_free(text, TRUE);
	errno = cause;
	return NULL;
}

GPtrArray *strings_extend(GPtrArray *strings, const GPtrArray *more)
{
	for (guint i = 0; i < more->len; i++)
		g_ptr_array_add(strings, g_strdup(more->pdata[i]));
	return strings;
}
