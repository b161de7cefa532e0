/*
 * The files of a target, as it sees them: inside its root and with its rights. A code object
 * can name any path, so nothing that the target could not read itself may reach a report.
 */
#ifndef SCALENE_TARGET_FILESYSTEM_H
#define SCALENE_TARGET_FILESYSTEM_H

#include "target/files/readers.h"

/* For filesystem_as_user(): nothing says who ran the code. */
#define UNKNOWN_USER ((uid_t)-1)

/* Counted references, because files may be read after the process has gone. */
struct filesystem;

/* Never fails: if the process has gone, every read fails instead. */
struct filesystem *filesystem_of(pid_t pid);
/* Replaces *filesystem if the process has changed its root or directory, or given up rights. */
void filesystem_follow(struct filesystem **filesystem, pid_t pid);
/* Cheaper than that, for what needs no file to be read. */
bool filesystem_is_left(const struct filesystem *filesystem, pid_t pid);
/* The same files for code that this user ran: the process may have gone before it was followed. */
struct filesystem *filesystem_as_user(struct filesystem *filesystem, uid_t uid, gid_t gid);
struct filesystem *filesystem_ref(struct filesystem *filesystem);
void filesystem_unref(struct filesystem *filesystem);

/* A number that a program shares with its forks, for as long as they keep their root. Never 0. */
uint64_t filesystem_lineage(const struct filesystem *filesystem);

/* What a name from a code object may stand for, likeliest first. Free with g_strfreev(). */
char **filesystem_candidates(const struct filesystem *filesystem, const char *name);
/* The first of those that exists, or else the first, with no "." or ".." left in it. */
char *filesystem_resolve(const struct filesystem *filesystem, const char *name);

/* It tells one version of a file from another. */
struct file_stamp {
	uint64_t device, inode, size;
	int64_t changed_ns;
};

/* What has happened to a file since the process started. */
enum file_change {
	FILE_UNCHANGED,
	FILE_MODIFIED,
	FILE_REPLACED, /* by an older one; or it only got another mode, owner or name */
	FILE_RELINKED, /* a link on its path is new */
};

struct found_file {
	struct file_stamp stamp;
	enum file_change change;
	char *real_path; /* with its links followed */
	GString *bytes;  /* for READING_TEXT */
};

/*
 * Finds a regular file or a member of a zip archive that the target can read. Returns an errno, or
 * 0: EINVAL for another kind of file, and ETIMEDOUT if its mount has not answered yet.
 */
int filesystem_look(const struct filesystem *filesystem, const char *path, enum reading_kind kind,
		    enum haste haste, struct found_file *found);
void found_file_clear(struct found_file *found);
#define SCOPED_FOUND_FILE __attribute__((cleanup(found_file_clear)))

bool filesystem_has(const struct filesystem *filesystem, const char *path);
/* The same look, for callers that want descriptors. */
struct reading filesystem_ask(const struct filesystem *filesystem, const char *path,
			      enum reading_kind kind, enum haste haste);

/* The commit checked out around the working directory, or NULL. Runs no program. */
char *filesystem_git_commit(const struct filesystem *filesystem);

#endif
