#include "record/sinks/replace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "record/sinks/handoff.h"

/* A command line may come before the mark, and each of its words may have 128 KB. */
#define HEAD_BYTES (256 << 10)

/* What shows that a file is ours, once it is unzipped. A mistake costs one needless backup. */
static const struct {
	const char *ending, *mark;
} marks[] = {
	{ ".json", "\"scalene_bpf\"" },
	{ ".sbpf", "\"format\"" },
	{ ".speedscope.json", "\"exporter\":\"scalene-bpf\"" },
	{ ".txt", "\nRun     " },
	{ ".html", "content=\"default-src 'none'; style-src 'sha256-" },
	{ ".folded", "[no Python frames] " },
	{ ".folded", ".py:" },
	{ ".folded", " (<" },
	{ ".pb.gz", "nanoseconds" },
};

static bool is_foreign(const char *path)
{
	gzFile file = gzopen(path, "rbe");
	if (!file)
		return errno != ENOENT;
	g_autofree char *head = g_malloc(HEAD_BYTES);
	int size = gzread(file, head, HEAD_BYTES);
	gzclose(file);
	for (size_t i = 0; size > 0 && i < G_N_ELEMENTS(marks); i++)
		if (format_for(marks[i].ending) == format_for(path) &&
		    memmem(head, (size_t)size, marks[i].mark, strlen(marks[i].mark)))
			return false;
	return size != 0;
}

char *backup_name(const char *path, unsigned number)
{
	return number == 1 ? g_strconcat(path, ".bak", NULL)
			   : g_strdup_printf("%s.bak%u", path, number);
}

/* An earlier backup is never replaced. */
static int back_up(const char *path, unsigned *backup)
{
	for (unsigned number = 1;; number++) {
		g_autofree char *name = backup_name(path, number);
		if (lstat(name, &(struct stat){ 0 }) == 0)
			continue;
		if (rename(path, name) != 0)
			return errno;
		*backup = number;
		return 0;
	}
}

static int check_kind(const char *path)
{
	struct stat status;
	if (stat(path, &status) != 0)
		return errno == ENOENT ? 0 : errno;
	if (S_ISDIR(status.st_mode))
		return EISDIR;
	return S_ISREG(status.st_mode) ? 0 : ENOTSUP;
}

/* A file has no name until it is whole, where that is possible, so a kill leaves nothing. */
struct draft {
	int fd;
	const char *path;
	char link[sizeof("/proc/self/fd/2147483647")];
	bool has_name;
};

static int draft_open(struct draft *draft, const char *directory)
{
	draft->fd = open(directory, O_TMPFILE | O_WRONLY, 0666);
	snprintf(draft->link, sizeof(draft->link), "/proc/self/fd/%d", draft->fd);
	if (access(draft->link, F_OK) == 0)
		return 0;
	close_fd(&draft->fd);
	draft->fd = open(draft->path, O_CREAT | O_EXCL | O_WRONLY, 0666);
	draft->has_name = draft->fd >= 0;
	return draft->has_name ? 0 : errno;
}

static int draft_name(struct draft *draft)
{
	if (!draft->has_name)
		draft->has_name = linkat(AT_FDCWD, draft->link, AT_FDCWD, draft->path,
					 AT_SYMLINK_FOLLOW) == 0;
	return draft->has_name ? 0 : errno;
}

static int replace(int fd, const struct replacement *job, struct replacement_outcome *outcome)
{
	g_autofree char *directory = g_path_get_dirname(job->path);
	if (job->make_directories)
		g_mkdir_with_parents(directory, 0777);
	int failure = check_kind(job->path);
	if (failure)
		return failure;
	uint64_t number = 0;
	if (getentropy(&number, sizeof(number)) != 0)
		return errno;
	/* Not g_build_filename(): it makes a GString, which a side process must not. */
	g_autofree char *temporary = g_strdup_printf("%s/.scalene-bpf-%" PRIx64, directory, number);
	struct draft draft = { .path = temporary };
	failure = draft_open(&draft, directory);
	if (failure)
		return failure;
	failure = handoff_copy(fd, draft.fd);
	outcome->foreign = !failure && job->keep_foreign && is_foreign(job->path);
	if (!failure && !job->only_check)
		failure = draft_name(&draft);
	if (close(draft.fd) != 0 && !failure)
		failure = errno;

	if (!failure && outcome->foreign && !job->only_check)
		failure = back_up(job->path, &outcome->backup);
	if (!failure && !job->only_check && rename(temporary, job->path) != 0)
		failure = errno;
	if (draft.has_name && (failure || job->only_check))
		unlink(temporary);
	return failure;
}

void replace_file(int fd, const void *replacement)
{
	struct replacement_outcome outcome = { 0 };
	outcome.failure = replace(fd, replacement, &outcome);
	send(fd, &outcome, sizeof(outcome), MSG_NOSIGNAL);
}
