#include "record/launch_directory.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* The path of a socket inside must fit in its address. */
#define MAX_CODE_PARENT_BYTES 60

struct launch_directory {
	char *path;
	int lock_fd; /* held for as long as we live */
};

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	remove(path);
	return 0;
}

static void remove_tree(const char *directory)
{
	nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static int open_directory(const char *path)
{
	return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static const char *name_of(const struct embedded_file *file)
{
	return file->name + (g_str_has_prefix(file->name, "hook/") ? strlen("hook/") : 0);
}

/* A profiler that was killed could not remove its own. A new one is locked before it is filled. */
static void remove_abandoned(const char *parent, const struct directory_kind *kind)
{
	g_autoptr(GDir) entries = g_dir_open(parent, 0, NULL);
	for (const char *name; entries && (name = g_dir_read_name(entries));) {
		if (!g_str_has_prefix(name, kind->prefix))
			continue;
		g_autofree char *path = g_build_filename(parent, name, NULL);
		SCOPED_FD int fd = open_directory(path);
		struct stat status;
		if (fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
		    faccessat(fd, name_of(kind->files), F_OK, 0) == 0 &&
		    flock(fd, LOCK_EX | LOCK_NB) == 0)
			remove_tree(path);
	}
}

static bool can_hold_code(const char *parent)
{
	struct statvfs mount;
	errno = EACCES;
	return strlen(parent) <= MAX_CODE_PARENT_BYTES && !strchr(parent, ' ') &&
	       !strchr(parent, '$') && statvfs(parent, &mount) == 0 && !(mount.f_flag & ST_NOEXEC);
}

/*
 * A daemon that outlives us may keep the name, so the best place is one where no other user can
 * make that name again.
 */
static char *make_directory(const struct directory_kind *kind)
{
	const char *parents[] = { geteuid() == 0 ? "/run" : getenv("XDG_RUNTIME_DIR"),
				  g_get_tmp_dir(), "/tmp", "/var/tmp" };
	for (size_t i = 0; i < G_N_ELEMENTS(parents); i++) {
		if (!parents[i] || parents[i][0] != '/' || strchr(parents[i], ':') ||
		    (kind->holds_code && !can_hold_code(parents[i])))
			continue;
		remove_abandoned(parents[i], kind);
		g_autofree char *name = g_strconcat(parents[i], "/", kind->prefix, "XXXXXX", NULL);
		g_autofree char *path = g_canonicalize_filename(name, NULL);
		if (g_mkdtemp_full(path, 0755))
			return g_steal_pointer(&path);
	}
	return NULL;
}

static bool write_file(const char *directory, const struct embedded_file *file)
{
	g_autofree char *path = g_build_filename(directory, name_of(file), NULL);
	g_autofree char *parent = g_path_get_dirname(path);
	return g_mkdir_with_parents(parent, 0755) == 0 &&
	       g_file_set_contents_full(path, file->text, (gssize)file->size,
					G_FILE_SET_CONTENTS_NONE, 0644, NULL);
}

static bool fill(struct launch_directory *directory, const struct directory_kind *kind)
{
	directory->path = make_directory(kind);
	if (!directory->path)
		return false;
	directory->lock_fd = open_directory(directory->path);
	flock(directory->lock_fd, LOCK_SH);
	for (const struct embedded_file *file = kind->files; file->name; file++)
		if (!write_file(directory->path, file))
			return false;
	return true;
}

struct launch_directory *launch_directory_create(const struct directory_kind *kind)
{
	struct launch_directory *directory = g_new0(struct launch_directory, 1);
	directory->lock_fd = -1;
	mode_t mask = umask(022);
	bool is_filled = fill(directory, kind);
	int cause = errno;
	umask(mask);
	if (!is_filled)
		g_clear_pointer(&directory, launch_directory_remove);
	errno = cause;
	return directory;
}

const char *launch_directory_path(const struct launch_directory *directory)
{
	return directory->path;
}

void launch_directory_remove(struct launch_directory *directory)
{
	if (!directory)
		return;
	if (directory->path)
		remove_tree(directory->path);
	close_fd(&directory->lock_fd);
	g_free(directory->path);
	g_free(directory);
}
