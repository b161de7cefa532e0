#include "recording/local_sources.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "profile/functions.h"
#include "recording/source_text.h"
#include "target/files/reading.h"

/* A profile may come from anyone, and may name any path. */
static GString *read_python_file(const char *path, size_t room_bytes)
{
	struct stat status;
	if (path[0] != '/' || !g_str_has_suffix(path, ".py") || stat(path, &status) != 0 ||
	    !S_ISREG(status.st_mode))
		return NULL;
	SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	return fd < 0 ? NULL : read_to_end(fd, MIN(room_bytes, MAX_SOURCE_BYTES));
}

static bool fits(const struct source_file *file, const struct frame *frame)
{
	/* A call that has only begun is on its function's first line. */
	return source_text_fits(file->text, NULL, frame->line) &&
	       (g_str_has_suffix(frame->function, ">") || frame_definition_line(file, frame) ||
		source_text_fits(file->text, frame->function, frame->line));
}

void local_source_read(struct source_file *file, const GPtrArray *frames, size_t *room_bytes)
{
	g_autoptr(GString) bytes = read_python_file(file->path, *room_bytes);
	if (!bytes) {
		file->warning =
			g_strdup("source not available: it was out of scope at the capture, "
				 "and cannot be read here");
		return;
	}
	*room_bytes -= MIN(bytes->len, *room_bytes);
	source_text_split(bytes, file->text);
	for (guint i = 0; i < frames->len; i++) {
		if (fits(file, frames->pdata[i]))
			continue;
		g_ptr_array_set_size(file->text, 0);
		file->warning =
			g_strdup("source not available: it was out of scope at the capture, "
				 "and the file here does not match the code that ran");
		return;
	}
	file->warning = g_strdup("read after the capture, so it may not be the code that ran");
}
