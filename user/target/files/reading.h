/* One look at a target's file. Any step of it can hang, so only a reader process takes it. */
#ifndef SCALENE_TARGET_FILES_READING_H
#define SCALENE_TARGET_FILES_READING_H

#include <limits.h>
#include <sys/stat.h>

#include "util/util.h"

#define MAX_SOURCE_BYTES (64U << 20)
#define MAX_READING_GROUPS 1024

enum reading_kind {
	READING_STATUS, /* no contents */
	READING_TEXT,   /* a copy in memory */
	READING_ELF,    /* the file itself if it is on a local disk, or else a copy */
};

struct reading_request {
	enum reading_kind kind;
	/* With no root, the path is one of ours in /proc, and is opened with our rights. */
	uint64_t root; /* tells one root from another; its descriptor comes with the request */
	uid_t uid;
	gid_t gid;
	uint64_t capabilities;
	unsigned group_count;
	gid_t groups[MAX_READING_GROUPS];
	char path[PATH_MAX]; /* in a root, it may lead into a zip archive */
};

struct reading_answer {
	int failure;        /* an errno, or 0 */
	struct stat status; /* for a member of an archive: the archive's, with the member's size */
	int64_t relinked_epoch_ns; /* when the newest link on the path was made; 0 with none */
	unsigned member_at;        /* where the path enters an archive; 0 if it does not */
	bool is_copy;
};

enum reading_fd {
	READING_HANDLE, /* O_PATH */
	READING_CONTENTS,
	READING_FDS,
};

/*
 * Sets `fds` as far as it gets. Before each step, *suspect becomes the length of the part of the
 * path that is to blame if the step hangs. Safe after a fork: it takes none of GLib's locks.
 */
struct reading_answer reading_perform(const struct reading_request *request, int root_fd,
				      int fds[READING_FDS], volatile unsigned *suspect);

#endif
