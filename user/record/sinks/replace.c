#include "record/sinks/replace.h"

#include <errno.h>
#include <fcntl.h>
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

static int replace(int fd, const struct replacement *job, struct replacement_outcome *outcome)
{
	g_autofree char *directory = g_path_get_dirname(job->path);
	if (job->make_directories)
		g_mkdir_with_parents(directory, 0777);
	int failure = check_kind(job->path);
	if (failure)
		return failure;
	/* Not g_build_filename(): it makes a GString, which a side process must not. */
	g_autofree char *temporary = g_strconcat(directory, "/.scalene-bpf-XXXXXX", NULL);
	int file = g_mkstemp_full(temporary, O_WRONLY, 0666);
	if (file < 0)
		return errno;
	failure = handoff_copy(fd, file);
	if (close(file) != 0 && !failure)
		failure = errno;

	outcome->foreign = !failure && job->keep_foreign && is_foreign(job->path);
	if (outcome->foreign && !job->only_check)
		failure = back_up(job->path, &outcome->backup);
	if (!failure && !job->only_check && rename(temporary, job->path) != 0)
		failure = errno;
	if (failure || job->only_check)
		unlink(temporary);
	return failure;
}

void replace_file(int fd, const void *replacement)
{
	struct replacement_outcome outcome = { 0 };
	outcome.failure = replace(fd, replacement, &outcome);
	send(fd, &outcome, sizeof(outcome), MSG_NOSIGNAL);
}
