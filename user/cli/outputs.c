#include "cli/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "report/formats.h"

#define FILE_WIDTH 132
#define MIN_WIDTH 40
#define MAX_WIDTH 1000

static bool is_stdout(const char *path)
{
	return strcmp(path, "-") == 0;
}

/* Returns the descriptor of a new file beside `path`, or -1 with errno set. */
static int create_beside(const char *path, char **temporary)
{
	g_autofree char *directory = g_path_get_dirname(path);
	*temporary = g_build_filename(directory, ".scalene-bpf-XXXXXX", NULL);
	return g_mkstemp_full(*temporary, O_WRONLY | O_CLOEXEC, 0666);
}

/* Returns 0 or an errno. */
static int try_destination(const char *path)
{
	struct stat status;
	if (stat(path, &status) != 0) {
		if (errno != ENOENT)
			return errno;
	} else if (!S_ISREG(status.st_mode)) {
		return S_ISDIR(status.st_mode) ? EISDIR : ENOTSUP;
	}
	g_autofree char *temporary = NULL;
	SCOPED_FD int fd = create_beside(path, &temporary);
	return fd >= 0 && unlink(temporary) == 0 ? 0 : errno;
}

bool outputs_prepare(struct outputs *outputs, const struct options *options, GError **error)
{
	*outputs = (struct outputs){ .paths = options->outputs, .style = options->report.style };
	if (!options->as_root && !identity_of_sudo_user(&outputs->user, error))
		return false;
	struct own_rights rights;
	if (!identity_borrow(outputs->user, &rights))
		return fail(error,
			    "cannot act as the user who ran sudo; pass --as-root to stay root");

	const char *path = NULL;
	int failure = 0;
	for (guint i = 0; i < outputs->paths->len && !failure; i++) {
		path = outputs->paths->pdata[i];
		failure = is_stdout(path) ? 0 : try_destination(path);
	}
	identity_give_back(&rights);
	return !failure ||
	       fail(error, "cannot write %s%s: %s; choose another file with -o", path,
		    outputs->user ? " as the user who ran sudo" : "",
		    failure == ENOTSUP ? "it is not a regular file" : g_strerror(failure));
}

void outputs_clear(struct outputs *outputs)
{
	g_clear_pointer(&outputs->user, identity_destroy);
}

static struct report_style file_style(struct report_style style)
{
	style.width = style.width ? style.width : FILE_WIDTH;
	return style;
}

static struct report_style stdout_style(struct report_style asked)
{
	struct report_style style = file_style(asked);
	struct winsize window;
	const char *columns = getenv("COLUMNS");
	guint64 width = 0;
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col)
		style.width = window.ws_col;
	else if (columns && g_ascii_string_to_unsigned(columns, 10, 1, MAX_WIDTH, &width, NULL))
		style.width = (int)width;
	style.width = CLAMP(asked.width ? asked.width : style.width, MIN_WIDTH, MAX_WIDTH);

	const char *no_colour = getenv("NO_COLOR");
	style.colour = isatty(STDOUT_FILENO) && !(no_colour && no_colour[0]) &&
		       g_strcmp0(getenv("TERM"), "dumb") != 0;
	return style;
}

static int write_stdout(const struct outputs *outputs, const struct profile *profile)
{
	struct report_style style = stdout_style(outputs->style);
	errno = 0;
	format_for(style.stdout_ending ? style.stdout_ending : ".txt")
		->write(profile, &style, stdout);
	/* A reader that has seen enough, such as head, is no failure. */
	return (fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE ? 0 : errno;
}

/* Takes over the descriptor. Returns 0 or an errno. */
static int write_descriptor(int fd, const struct format *format, struct report_style style,
			    const struct profile *profile)
{
	FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
	if (!out)
		return errno;
	style = file_style(style);
	format->write(profile, &style, out);
	int failure = fflush(out) != 0 || ferror(out) ? MAX(errno, 1) : 0;
	return fclose(out) != 0 && !failure ? errno : failure;
}

static int write_file(const struct outputs *outputs, const char *path,
		      const struct profile *profile)
{
	g_autofree char *temporary = NULL;
	int failure = write_descriptor(create_beside(path, &temporary), format_for(path),
				       outputs->style, profile);
	if (!failure && rename(temporary, path) != 0)
		failure = errno;
	if (failure)
		unlink(temporary);
	return failure;
}

static void rescue(const struct profile *profile)
{
	g_autofree char *path = NULL;
	int fd = g_file_open_tmp("scalene-profile-XXXXXX.json", &path, NULL);
	if (fd < 0)
		return;
	if (write_descriptor(fd, format_for(path), (struct report_style){ 0 }, profile) == 0)
		say("the profile was saved to %s instead", path);
	else
		unlink(path);
}

bool outputs_write(const struct outputs *outputs, const struct profile *profile, bool fresh)
{
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	struct own_rights rights;
	if (!identity_borrow(outputs->user, &rights)) {
		say("cannot act as the user who ran sudo; pass --as-root to stay root");
		return false;
	}
	bool complete = true;
	g_autoptr(GString) written = g_string_new(NULL);
	for (guint i = 0; i < outputs->paths->len; i++) {
		const char *path = outputs->paths->pdata[i];
		int failure = is_stdout(path) ? write_stdout(outputs, profile)
					      : write_file(outputs, path, profile);
		if (failure)
			say("cannot write %s: %s", is_stdout(path) ? "the report" : path,
			    g_strerror(failure));
		else if (!is_stdout(path))
			g_string_append_printf(written, "%s%s", written->len ? ", " : "", path);
		complete &= !failure;
	}
	if (fresh && !complete)
		rescue(profile);
	identity_give_back(&rights);

	uint64_t lost = 0;
	for (guint i = 0; i < profile->trust.losses->len; i++)
		lost += g_array_index(profile->trust.losses, struct loss, i).count;
	if (fresh && written->len)
		say("wrote %s (%" G_GUINT64_FORMAT " samples, %" G_GUINT64_FORMAT " events lost)",
		    written->str, profile->trust.samples, lost);
	return complete;
}
