#include "agent/cgroup.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/vfs.h>

/* Whoever has been delegated a cgroup can make any tree under it. */
#define MAX_DEPTH 32
#define MAX_CGROUPS 65536
#define MAX_LIST_BYTES (64U << 20)

int cgroup_open(const char *directory)
{
	int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs system;
	if (fd >= 0 && (fstatfs(fd, &system) != 0 || system.f_type != CGROUP2_SUPER_MAGIC)) {
		close_fd(&fd);
		errno = ENOTSUP;
	}
	return fd;
}

char *cgroup_find(const char *name, GError **error)
{
	/* The last is where a host that also has cgroup v1 mounts v2. */
	static const char *const mounts[] = { "", "/sys/fs/cgroup", "/sys/fs/cgroup/unified" };
	int cause = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(mounts); i++) {
		g_autofree char *directory = g_build_filename(mounts[i], name, NULL);
		SCOPED_FD int fd = cgroup_open(directory);
		if (fd >= 0)
			return g_canonicalize_filename(directory, NULL);
		cause = cause ? cause : errno;
	}
	fail(error,
	     "cannot watch the cgroup %s: %s; give a directory of cgroup v2, or the path after "
	     "\"0::\" in /proc/PID/cgroup",
	     name, cause == ENOTSUP ? "it is not in a cgroup2 file system" : g_strerror(cause));
	return NULL;
}

static void add_number(GArray *pids, const char *text)
{
	pid_t pid = (pid_t)strtol(text, NULL, 10);
	if (pid > 0)
		g_array_append_val(pids, pid);
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static void add_tree(int parent_fd, const char *name, int depth, int *room, GArray *pids)
{
	int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	if (!directory) {
		close_fd(&fd);
		return;
	}
	SCOPED_FD int list_fd = openat(fd, "cgroup.procs", O_RDONLY | O_CLOEXEC);
	g_autoptr(GString) list = list_fd < 0 ? NULL : read_to_end(list_fd, MAX_LIST_BYTES);
	for (char *rest = list ? list->str : NULL, *line = NULL; (line = strsep(&rest, "\n"));)
		add_number(pids, line);
	for (const struct dirent *entry = NULL; depth < MAX_DEPTH && (entry = readdir(directory));)
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
		    strcmp(entry->d_name, "..") != 0 && --*room > 0)
			add_tree(fd, entry->d_name, depth + 1, room, pids);
	closedir(directory);
}

static int compare_pids(const void *a, const void *b)
{
	return COMPARE(*(const pid_t *)a, *(const pid_t *)b);
}

GArray *cgroup_processes(int cgroup_fd)
{
	GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	add_tree(cgroup_fd, ".", 0, &(int){ MAX_CGROUPS }, pids);
	g_array_sort(pids, compare_pids);
	return pids;
}

GArray *visible_processes(void)
{
	GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	g_autoptr(GDir) proc = g_dir_open("/proc", 0, NULL);
	for (const char *name = NULL; proc && (name = g_dir_read_name(proc));)
		add_number(pids, name);
	return pids;
}
