#include "target/filesystem.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "target/identity.h"
#include "target/proc.h"

/* A process's age is known only to a clock tick. */
#define START_TIME_SLACK_NS (10 * NS_PER_MS)

/* One descriptor for all the processes that have the same root. */
struct root {
	struct root_id {
		uint64_t mount, device, inode;
	} id;
	int fd;
};
static GSList *roots;

struct filesystem {
	struct filesystem *origin; /* if set, it owns everything here but the identity */
	struct root *root;         /* NULL if the process had gone */
	struct identity *identity;
	char *directory;
	char *first_directory; /* $PWD, which a later chdir leaves as it was; may be NULL */
	int64_t started_epoch_ns;
};

static bool identify_root(int fd, struct root_id *id)
{
	struct statx status;
	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &status) !=
	    0)
		return false;
	*id = (struct root_id){ status.stx_mnt_id,
				makedev(status.stx_dev_major, status.stx_dev_minor),
				status.stx_ino };
	return true;
}

/* The open descriptor keeps the numbers of a known root from being reused. */
static struct root *root_of(pid_t pid)
{
	struct root wanted = { .fd = proc_open(pid, "root", O_PATH | O_DIRECTORY) };
	if (!identify_root(wanted.fd, &wanted.id)) {
		close_fd(&wanted.fd);
		return NULL;
	}
	for (const GSList *link = roots; link; link = link->next) {
		struct root *known = link->data;
		if (memcmp(&known->id, &wanted.id, sizeof(wanted.id)) == 0) {
			close_fd(&wanted.fd);
			return g_rc_box_acquire(known);
		}
	}
	roots = g_slist_prepend(roots, g_rc_box_dup(sizeof(wanted), &wanted));
	return roots->data;
}

static void root_clear(void *root)
{
	roots = g_slist_remove(roots, root);
	close_fd(&((struct root *)root)->fd);
}

static void root_unref(struct root *root)
{
	if (root)
		g_rc_box_release_full(root, root_clear);
}

struct filesystem *filesystem_of(pid_t pid)
{
	struct filesystem *filesystem = g_rc_box_new0(struct filesystem);
	filesystem->root = root_of(pid);
	filesystem->identity = identity_of_process(pid);
	filesystem->started_epoch_ns =
		g_get_real_time() * 1000 - proc_age_ns(pid) + START_TIME_SLACK_NS;

	/* After a chroot, the link gives the directory as seen from our root. */
	g_autofree char *root = proc_readlink(pid, "root");
	g_autofree char *directory = proc_readlink(pid, "cwd");
	const char *inside = directory ? directory : "/";
	if (root && strcmp(root, "/") != 0 && g_str_has_prefix(inside, root))
		inside += strlen(root);
	filesystem->directory = g_strdup(inside[0] == '/' ? inside : "/");

	g_auto(GStrv) environment = proc_read_strings(pid, "environ");
	const char *first = g_environ_getenv(environment, "PWD");
	filesystem->first_directory = first && first[0] == '/' ? g_strdup(first) : NULL;
	return filesystem;
}

void filesystem_follow(struct filesystem **filesystem, pid_t pid)
{
	struct root *root = root_of(pid);
	if (root && root != (*filesystem)->root) {
		struct filesystem *moved = filesystem_of(pid);
		moved->started_epoch_ns = (*filesystem)->started_epoch_ns;
		filesystem_unref(*filesystem);
		*filesystem = moved;
	}
	root_unref(root);
}

struct filesystem *filesystem_as_user(struct filesystem *filesystem, uid_t uid, gid_t gid)
{
	if (uid == 0 || !filesystem->identity || filesystem->identity->uid == uid)
		return filesystem_ref(filesystem);
	struct filesystem *lesser = g_rc_box_dup(sizeof(*filesystem), filesystem);
	lesser->origin = filesystem_ref(filesystem);
	lesser->identity = identity_create(uid, gid);
	return lesser;
}

struct filesystem *filesystem_ref(struct filesystem *filesystem)
{
	return g_rc_box_acquire(filesystem);
}

static void filesystem_clear(void *data)
{
	struct filesystem *filesystem = data;
	identity_destroy(filesystem->identity);
	if (filesystem->origin) {
		filesystem_unref(filesystem->origin);
		return;
	}
	root_unref(filesystem->root);
	g_free(filesystem->directory);
	g_free(filesystem->first_directory);
}

void filesystem_unref(struct filesystem *filesystem)
{
	if (filesystem)
		g_rc_box_release_full(filesystem, filesystem_clear);
}

static int open_in_root(const struct filesystem *filesystem, const char *path, uint64_t flags)
{
	struct open_how how = { .flags = flags | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	return (int)syscall(SYS_openat2, filesystem->root->fd, path, &how, sizeof(how));
}

/* Files in /proc and /sys look regular, but /proc/self would be us and reads can block. */
static bool is_plain_file(int fd, struct stat *status)
{
	struct statfs volume;
	if (fstat(fd, status) != 0 || fstatfs(fd, &volume) != 0)
		return false;
	errno = EINVAL;
	return S_ISREG(status->st_mode) && volume.f_type != PROC_SUPER_MAGIC &&
	       volume.f_type != SYSFS_MAGIC && volume.f_type != TRACEFS_MAGIC &&
	       volume.f_type != DEBUGFS_MAGIC;
}

static int open_plain_file(const struct filesystem *filesystem, const char *path,
			   struct stat *status)
{
	struct own_rights rights;
	errno = EACCES;
	if (!filesystem->root || !filesystem->identity ||
	    !identity_borrow(filesystem->identity, &rights))
		return -1;
	/* Look before opening: to open a device or a FIFO can block or have side effects. */
	SCOPED_FD int handle = open_in_root(filesystem, path, O_PATH);
	int fd = -1;
	if (handle >= 0 && is_plain_file(handle, status))
		fd = open_in_root(filesystem, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	if (fd >= 0 && !is_plain_file(fd, status))
		close_fd(&fd);
	identity_give_back(&rights);
	return fd;
}

int filesystem_open(const struct filesystem *filesystem, const char *path)
{
	struct stat status;
	return open_plain_file(filesystem, path, &status);
}

bool filesystem_has(const struct filesystem *filesystem, const char *path)
{
	SCOPED_FD int fd = filesystem_open(filesystem, path);
	return fd >= 0;
}

char *filesystem_resolve(const struct filesystem *filesystem, const char *name)
{
	if (name[0] == '<')
		return g_strdup(name);
	g_autofree char *path = g_canonicalize_filename(name, filesystem->directory);
	if (name[0] != '/' && filesystem->first_directory && !filesystem_has(filesystem, path)) {
		g_autofree char *other = g_canonicalize_filename(name, filesystem->first_directory);
		if (filesystem_has(filesystem, other))
			return g_steal_pointer(&other);
	}
	return g_steal_pointer(&path);
}

GString *filesystem_read(const struct filesystem *filesystem, const char *path,
			 bool *modified_since_start)
{
	struct stat status;
	SCOPED_FD int fd = open_plain_file(filesystem, path, &status);
	if (fd < 0)
		return NULL;
	if (status.st_size > MAX_SOURCE_BYTES) {
		errno = EFBIG;
		return NULL;
	}
	if (modified_since_start)
		*modified_since_start = (double)status.st_mtim.tv_sec * NS_PER_SEC +
						(double)status.st_mtim.tv_nsec >
					(double)filesystem->started_epoch_ns;
	return read_to_end(fd, MAX_SOURCE_BYTES);
}

static char *read_git_file(const struct filesystem *filesystem, const char *directory,
			   const char *name)
{
	g_autofree char *path = g_build_filename(directory, ".git", name, NULL);
	GString *text = filesystem_read(filesystem, path, NULL);
	return text ? g_strchomp(g_string_free(text, FALSE)) : NULL;
}

static char *commit_at(const char *text)
{
	size_t digits = text ? strspn(text, "0123456789abcdef") : 0;
	return digits == 40 || digits == 64 ? g_strndup(text, digits) : NULL;
}

static char *commit_of_branch(const struct filesystem *filesystem, const char *directory,
			      const char *branch)
{
	g_autofree char *loose = read_git_file(filesystem, directory, branch);
	if (loose)
		return commit_at(loose);
	g_autofree char *packed = read_git_file(filesystem, directory, "packed-refs");
	g_autofree char *ending = g_strconcat(" ", branch, NULL);
	g_auto(GStrv) lines = g_strsplit(packed ? packed : "", "\n", -1);
	for (char **line = lines; *line; line++)
		if (g_str_has_suffix(*line, ending))
			return commit_at(*line);
	return NULL;
}

char *filesystem_git_commit(const struct filesystem *filesystem)
{
	g_autofree char *directory = g_strdup(filesystem->directory);
	for (char *cut = directory + strlen(directory); cut; cut = strrchr(directory, '/')) {
		*cut = '\0';
		g_autofree char *head = read_git_file(filesystem, directory, "HEAD");
		if (head && g_str_has_prefix(head, "ref: "))
			return commit_of_branch(filesystem, directory, head + strlen("ref: "));
		if (head)
			return commit_at(head);
	}
	return NULL;
}
