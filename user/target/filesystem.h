/*
 * The files of a target, as it sees them: inside its root and with its rights. A code object
 * can name any path, so nothing that the target could not read itself may reach a report.
 */
#ifndef SCALENE_TARGET_FILESYSTEM_H
#define SCALENE_TARGET_FILESYSTEM_H

#include <sys/types.h>

#include "util/util.h"

#define MAX_SOURCE_BYTES (64U << 20)

/* Counted references, because files may be read after the process has gone. */
struct filesystem;

/* Never fails: if the process has gone, every read fails instead. */
struct filesystem *filesystem_of(pid_t pid);
/* Replaces *filesystem if the process has changed its root or its mount namespace since. */
void filesystem_follow(struct filesystem **filesystem, pid_t pid);
/* The same files for a process that may have given up root since. A zero uid changes nothing. */
struct filesystem *filesystem_as_user(struct filesystem *filesystem, uid_t uid, gid_t gid);
struct filesystem *filesystem_ref(struct filesystem *filesystem);
void filesystem_unref(struct filesystem *filesystem);

/* Makes a path from a code object absolute. Names such as "<string>" are left alone. */
char *filesystem_resolve(const struct filesystem *filesystem, const char *name);

/* Opens a regular file for reading, or returns -1 with errno set. */
int filesystem_open(const struct filesystem *filesystem, const char *path);

/* Whether there is a regular file that the target can read. */
bool filesystem_has(const struct filesystem *filesystem, const char *path);

/* Reads a regular file, or returns NULL with errno set. `modified` may be NULL. */
GString *filesystem_read(const struct filesystem *filesystem, const char *path,
			 bool *modified_since_start);

/* The commit checked out around the working directory, or NULL. Runs no program. */
char *filesystem_git_commit(const struct filesystem *filesystem);

#endif
