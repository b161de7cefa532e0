/* The hook is a temporary directory at the front of PYTHONPATH, with a sitecustomize in it. */
#include "cli/hook.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/hook_search.h"
#include "util/embedded.h"

extern const struct embedded_file hook_files[];

struct hook {
	char *directory;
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

/* A profiler that was killed could not remove its own. A new one is locked before it is filled. */
static void remove_abandoned(const char *parent)
{
	g_autoptr(GDir) entries = g_dir_open(parent, 0, NULL);
	for (const char *name; entries && (name = g_dir_read_name(entries));) {
		if (!g_str_has_prefix(name, HOOK_DIRECTORY_PREFIX))
			continue;
		g_autofree char *path = g_build_filename(parent, name, NULL);
		SCOPED_FD int fd = open_directory(path);
		struct stat status;
		if (fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
		    faccessat(fd, "sitecustomize.py", F_OK, 0) == 0 &&
		    flock(fd, LOCK_EX | LOCK_NB) == 0)
			remove_tree(path);
	}
}

/*
 * A daemon that outlives us keeps the name in its PYTHONPATH, so the best place is one where no
 * other user can make that name again.
 */
static char *make_directory(void)
{
	const char *parents[] = { geteuid() == 0 ? "/run" : getenv("XDG_RUNTIME_DIR"),
				  g_get_tmp_dir(), "/tmp" };
	for (size_t i = 0; i < G_N_ELEMENTS(parents); i++) {
		if (!parents[i] || parents[i][0] != '/' || strchr(parents[i], ':'))
			continue;
		remove_abandoned(parents[i]);
		g_autofree char *name =
			g_build_filename(parents[i], HOOK_DIRECTORY_PREFIX "XXXXXX", NULL);
		g_autofree char *path = g_canonicalize_filename(name, NULL);
		if (g_mkdtemp_full(path, 0755))
			return g_steal_pointer(&path);
	}
	return NULL;
}

static bool write_file(const char *directory, const struct embedded_file *file)
{
	const char *name =
		file->name + (g_str_has_prefix(file->name, "hook/") ? strlen("hook/") : 0);
	g_autofree char *path = g_build_filename(directory, name, NULL);
	g_autofree char *parent = g_path_get_dirname(path);
	return g_mkdir_with_parents(parent, 0755) == 0 &&
	       g_file_set_contents_full(path, file->text, (gssize)file->size,
					G_FILE_SET_CONTENTS_NONE, 0644, NULL);
}

static bool fill(struct hook *hook)
{
	hook->directory = make_directory();
	if (!hook->directory)
		return false;
	hook->lock_fd = open_directory(hook->directory);
	flock(hook->lock_fd, LOCK_SH);
	for (const struct embedded_file *file = hook_files; file->name; file++)
		if (!write_file(hook->directory, file))
			return false;
	return true;
}

struct hook *hook_install(const struct options *options)
{
	const struct scalene_options *scalene = &options->scalene;
	if (scalene->disable_jit) {
		setenv("PYTORCH_JIT", "0", 0);
		setenv("JAX_DISABLE_JIT", "1", 0);
	}
	if (scalene->no_hook || !(scalene->hook || hook_is_needed(options->command)))
		return NULL;

	struct hook *hook = g_new0(struct hook, 1);
	hook->lock_fd = -1;
	mode_t mask = umask(022); /* the program may run as another user */
	bool is_filled = fill(hook);
	umask(mask);
	if (!is_filled) {
		say("cannot provide @profile and scalene_profiler: %s; set TMPDIR to a writable "
		    "directory",
		    g_strerror(errno));
		hook_remove(&hook);
		return NULL;
	}
	const char *before = getenv("PYTHONPATH");
	g_autofree char *search_path =
		g_strjoin(":", hook->directory, before && before[0] ? before : NULL, NULL);
	setenv("PYTHONPATH", search_path, 1);
	return hook;
}

void hook_remove(struct hook **hook)
{
	if (!*hook)
		return;
	if ((*hook)->directory)
		remove_tree((*hook)->directory);
	close_fd(&(*hook)->lock_fd);
	g_free((*hook)->directory);
	g_clear_pointer(hook, g_free);
}
