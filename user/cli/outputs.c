#include "cli/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "report/formats.h"

#define FILE_WIDTH 132
#define MIN_WIDTH 40
#define MAX_WIDTH 1000
#define CANNOT_BORROW "cannot act as the user who ran sudo; pass --as-root to stay root"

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
	*outputs = (struct outputs){ .paths = options->outputs,
				     .has_patterns = options->record.interval_sec > 0,
				     .style = options->report.style };
	return (options->as_root || identity_of_sudo_user(&outputs->user, error)) &&
	       outputs_check(outputs, error);
}

bool outputs_is_pattern(const struct outputs *outputs, const char *path)
{
	return outputs->has_patterns && strchr(path, '%');
}

void outputs_make_room(const struct outputs *outputs, const char *path)
{
	g_autofree char *directory = g_path_get_dirname(path);
	struct own_rights rights;
	if (identity_borrow(outputs->user, &rights))
		g_mkdir_with_parents(directory, 0777);
	identity_give_back(&rights);
}

bool outputs_check(const struct outputs *outputs, GError **error)
{
	struct own_rights rights;
	if (!identity_borrow(outputs->user, &rights))
		return fail(error, CANNOT_BORROW);

	const char *path = NULL;
	int failure = 0;
	for (guint i = 0; i < outputs->paths->len && !failure; i++) {
		path = outputs->paths->pdata[i];
		failure = is_stdout(path) || outputs_is_pattern(outputs, path)
				  ? 0
				  : try_destination(path);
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

	style.colour = isatty(STDOUT_FILENO) && colour_is_welcome();
	return style;
}

struct document {
	output_writer write;
	const void *subject;
	struct report_style style;
};

static int write_stdout(const struct document *document)
{
	struct report_style style = stdout_style(document->style);
	errno = 0;
	document->write(document->subject, "-", &style, stdout);
	/* A reader that has seen enough, such as head, is no failure. */
	return (fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE ? 0 : errno;
}

/* Takes over the descriptor. Returns 0 or an errno. */
static int write_descriptor(const struct document *document, int fd, const char *path)
{
	FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
	if (!out)
		return errno;
	struct report_style style = file_style(document->style);
	document->write(document->subject, path, &style, out);
	int failure = fflush(out) != 0 || ferror(out) ? MAX(errno, 1) : 0;
	return fclose(out) != 0 && !failure ? errno : failure;
}

static int write_file(const struct document *document, const char *path)
{
	g_autofree char *temporary = NULL;
	int failure = write_descriptor(document, create_beside(path, &temporary), path);
	if (!failure && rename(temporary, path) != 0)
		failure = errno;
	if (failure)
		unlink(temporary);
	return failure;
}

static void rescue(const struct document *document)
{
	g_autofree char *path = NULL;
	int fd = g_file_open_tmp("scalene-profile-XXXXXX.json", &path, NULL);
	if (fd < 0)
		return;
	if (write_descriptor(document, fd, path) == 0)
		say("the profile was saved to %s instead", path);
	else
		unlink(path);
}

/* Unless `written` is NULL, it gains the names of the files, and a failure ends in a rescue. */
static bool write_all(const struct outputs *outputs, const struct document *document,
		      GString *written)
{
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	struct own_rights rights;
	if (!identity_borrow(outputs->user, &rights)) {
		say(CANNOT_BORROW);
		return false;
	}
	bool complete = true;
	for (guint i = 0; i < outputs->paths->len; i++) {
		const char *path = outputs->paths->pdata[i];
		int failure = is_stdout(path) ? write_stdout(document) : write_file(document, path);
		if (failure)
			say("cannot write %s: %s", is_stdout(path) ? "the report" : path,
			    g_strerror(failure));
		else if (written && !is_stdout(path))
			g_string_append_printf(written, "%s%s", written->len ? ", " : "", path);
		complete &= !failure;
	}
	if (written && !complete)
		rescue(document);
	identity_give_back(&rights);
	return complete;
}

bool outputs_write_with(const struct outputs *outputs, output_writer write, const void *subject)
{
	return write_all(outputs, &(struct document){ write, subject, outputs->style }, NULL);
}

static void write_profile(const void *profile, const char *path, const struct report_style *style,
			  FILE *out)
{
	if (is_stdout(path))
		path = style->stdout_ending ? style->stdout_ending : ".txt";
	format_for(path)->write(profile, style, out);
}

bool outputs_write(const struct outputs *outputs, const struct profile *profile, bool fresh)
{
	g_autoptr(GString) written = g_string_new(NULL);
	bool complete =
		write_all(outputs, &(struct document){ write_profile, profile, outputs->style },
			  fresh ? written : NULL);

	uint64_t lost = 0;
	for (guint i = 0; i < profile->trust.losses->len; i++)
		lost += g_array_index(profile->trust.losses, struct loss, i).count;
	if (written->len)
		say("wrote %s (%" G_GUINT64_FORMAT " samples, %" G_GUINT64_FORMAT " events lost)",
		    written->str, profile->trust.samples, lost);
	return complete;
}

int outputs_render(const struct outputs *outputs, const struct profile *profile,
		   const struct format *format)
{
	int fd = memfd_create("scalene-bpf-report", MFD_CLOEXEC);
	if (fd < 0)
		return -1;
	errno = write_descriptor(&(struct document){ write_profile, profile, outputs->style },
				 fcntl(fd, F_DUPFD_CLOEXEC, 0), format->ending);
	if (errno || lseek(fd, 0, SEEK_SET) != 0)
		close_fd(&fd);
	return fd;
}
