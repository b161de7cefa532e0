#include "target/filesystem.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "target/identity.h"
#include "target/proc.h"

/* A process's age is known only to a clock tick. */
#define START_TIME_SLACK_NS (10 * NS_PER_MS)
#define MAX_DIRECTORIES 4
#define NOBODY 65534

/* One descriptor for all the processes that have the same root. */
struct root {
	struct root_id {
		uint64_t mount, device, inode;
	} id;
	int fd;
	uint64_t number;
};
static GSList *roots;
static uint64_t last_number; /* of a root or a lineage */

struct filesystem {
	struct root *root; /* NULL if the process had gone */
	struct identity *identity;
	bool is_outdated; /* the process has gone, and may have given up rights first */
	/* Where it works, where it has worked before, and last $PWD, which chdir leaves as it was.
	 */
	GPtrArray *directories;
	int64_t started_epoch_ns;
	uint64_t lineage;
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
	wanted.number = ++last_number;
	roots = g_slist_prepend(roots, g_rc_box_dup(sizeof(wanted), &wanted));
	return roots->data;
}

static void root_clear(void *root)
{
	roots = g_slist_remove(roots, root);
	close_fd(&((struct root *)root)->fd);
	if (!roots)
		readers_stop();
}

static void root_unref(struct root *root)
{
	if (root)
		g_rc_box_release_full(root, root_clear);
}

/* After a chroot, the links in /proc give paths as seen from our root. NULL if it lies outside. */
static char *path_in_root(const char *root, const char *path)
{
	if (!root || !path || !g_str_has_prefix(path, root))
		return NULL;
	const char *inside = path + (strcmp(root, "/") == 0 ? 0 : strlen(root));
	return !inside[0] || inside[0] == '/' ? g_strdup(inside[0] ? inside : "/") : NULL;
}

static char *directory_of(pid_t pid)
{
	g_autofree char *root = proc_readlink(pid, "root");
	g_autofree char *directory = proc_readlink(pid, "cwd");
	return path_in_root(root, directory);
}

static void add_directory(GPtrArray *directories, const char *directory)
{
	if (directory && directory[0] == '/' &&
	    !g_ptr_array_find_with_equal_func(directories, directory, g_str_equal, NULL))
		g_ptr_array_add(directories, g_strdup(directory));
}

struct filesystem *filesystem_of(pid_t pid)
{
	struct filesystem *filesystem = g_rc_box_new0(struct filesystem);
	filesystem->root = root_of(pid);
	filesystem->identity = identity_of_process(pid);
	filesystem->started_epoch_ns =
		g_get_real_time() * 1000 - proc_age_ns(pid) + START_TIME_SLACK_NS;
	filesystem->lineage = ++last_number;

	g_autofree char *directory = directory_of(pid);
	g_auto(GStrv) environment = proc_read_strings(pid, "environ");
	filesystem->directories = g_ptr_array_new_with_free_func(g_free);
	add_directory(filesystem->directories, directory ? directory : "/");
	add_directory(filesystem->directories, g_environ_getenv(environment, "PWD"));
	return filesystem;
}

static struct filesystem *copy_of(struct filesystem *model)
{
	struct filesystem *copy = g_rc_box_dup(sizeof(*model), model);
	copy->root = model->root ? g_rc_box_acquire(model->root) : NULL;
	copy->identity = identity_copy(model->identity);
	g_ptr_array_ref(copy->directories);
	return copy;
}

/* Others that hold the old one keep it as it was. */
static struct filesystem *renew(struct filesystem **filesystem)
{
	struct filesystem *copy = copy_of(*filesystem);
	filesystem_unref(*filesystem);
	return *filesystem = copy;
}

static bool can_give_up_rights(const struct identity *identity)
{
	return identity && (identity->uid == 0 || identity->capabilities);
}

/* Rights only ever fall: code that was named before a setuid exec must gain nothing by it. */
static void follow_rights(struct filesystem **filesystem, pid_t pid)
{
	const struct identity *before = (*filesystem)->identity;
	if (!can_give_up_rights(before))
		return;
	struct identity *now = identity_of_process(pid);
	if (!now) {
		renew(filesystem)->is_outdated = true;
		return;
	}
	now->capabilities &= before->capabilities;
	if (identity_equal(now, before) || (now->uid == 0 && before->uid != 0)) {
		identity_destroy(now);
		return;
	}
	identity_destroy(renew(filesystem)->identity);
	(*filesystem)->identity = now;
}

static void follow_root(struct filesystem **filesystem, pid_t pid)
{
	struct root *root = root_of(pid);
	if (!root || root == (*filesystem)->root) {
		root_unref(root);
		return;
	}
	root_unref(renew(filesystem)->root);
	(*filesystem)->root = root;
	(*filesystem)->lineage = ++last_number;
}

static void follow_directory(struct filesystem **filesystem, pid_t pid)
{
	g_autofree char *directory = directory_of(pid);
	if (!directory || strcmp(directory, (*filesystem)->directories->pdata[0]) == 0)
		return;
	g_autoptr(GPtrArray) before = renew(filesystem)->directories;
	GPtrArray *directories = g_ptr_array_new_with_free_func(g_free);
	add_directory(directories, directory);
	/* The last two stay, since the program's own script was named from one of them. */
	for (guint i = 0; i < before->len; i++)
		if (directories->len < MAX_DIRECTORIES || i + 2 >= before->len)
			add_directory(directories, before->pdata[i]);
	(*filesystem)->directories = directories;
}

void filesystem_follow(struct filesystem **filesystem, pid_t pid)
{
	follow_root(filesystem, pid);
	follow_directory(filesystem, pid);
	follow_rights(filesystem, pid);
}

bool filesystem_is_left(const struct filesystem *filesystem, pid_t pid)
{
	struct root *root = root_of(pid);
	bool is_left = root && root != filesystem->root;
	root_unref(root);
	return is_left;
}

struct filesystem *filesystem_as_user(struct filesystem *filesystem, uid_t uid, gid_t gid)
{
	if (uid == UNKNOWN_USER && !filesystem->is_outdated)
		return filesystem_ref(filesystem);
	if (uid == 0 || !filesystem->identity || filesystem->identity->uid == uid)
		return filesystem_ref(filesystem);
	struct filesystem *lesser = copy_of(filesystem);
	identity_destroy(lesser->identity);
	lesser->identity =
		uid == UNKNOWN_USER ? identity_create(NOBODY, NOBODY) : identity_create(uid, gid);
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
	root_unref(filesystem->root);
	g_ptr_array_unref(filesystem->directories);
}

void filesystem_unref(struct filesystem *filesystem)
{
	if (filesystem)
		g_rc_box_release_full(filesystem, filesystem_clear);
}

uint64_t filesystem_lineage(const struct filesystem *filesystem)
{
	return filesystem->lineage;
}

struct reading filesystem_ask(const struct filesystem *filesystem, const char *path,
			      enum reading_kind kind, enum haste haste)
{
	const struct identity *user = filesystem->identity;
	if (!filesystem->root || !user)
		return reading_failed(EACCES);
	struct reading_request request = {
		.kind = kind,
		.root = filesystem->root->number,
		.uid = user->uid,
		.gid = user->gid,
		.capabilities = user->capabilities,
		.group_count = MIN(user->groups->len, MAX_READING_GROUPS),
	};
	for (unsigned i = 0; i < request.group_count; i++)
		request.groups[i] = g_array_index(user->groups, gid_t, i);
	if (g_strlcpy(request.path, path, sizeof(request.path)) >= sizeof(request.path))
		return reading_failed(ENAMETOOLONG);
	return readers_ask(&request, filesystem->root->fd, NULL, haste);
}

bool filesystem_has(const struct filesystem *filesystem, const char *path)
{
	SCOPED_READING struct reading reading =
		filesystem_ask(filesystem, path, READING_STATUS, HURRIED);
	return !reading.answer.failure;
}

static char *path_of(int fd)
{
	g_autofree char *link = g_strdup_printf("fd/%d", fd);
	return proc_readlink(getpid(), link);
}

static char *real_path_of(const struct filesystem *filesystem, const char *path,
			  const struct reading *reading)
{
	g_autofree char *root = path_of(filesystem->root->fd);
	g_autofree char *whole = path_of(reading->fds[READING_HANDLE]);
	g_autofree char *real = path_in_root(root, whole);
	unsigned member_at = reading->answer.member_at;
	return real ? g_strconcat(real, member_at ? path + member_at : "", NULL) : g_strdup(path);
}

/* A file system can give any time at all. */
static int64_t epoch_ns(struct timespec time)
{
	return CLAMP(time.tv_sec, 0, INT64_MAX / NS_PER_SEC - 1) * NS_PER_SEC + time.tv_nsec;
}

static enum file_change change_since(int64_t start_ns, const struct reading_answer *answer)
{
	if (epoch_ns(answer->status.st_mtim) > start_ns)
		return FILE_MODIFIED;
	if (answer->relinked_epoch_ns > start_ns)
		return FILE_RELINKED;
	/* A notebook's cells are written out with no date, to say that theirs means nothing. */
	return answer->status.st_mtime && epoch_ns(answer->status.st_ctim) > start_ns
		       ? FILE_REPLACED
		       : FILE_UNCHANGED;
}

int filesystem_look(const struct filesystem *filesystem, const char *path, enum reading_kind kind,
		    enum haste haste, struct found_file *found)
{
	*found = (struct found_file){ 0 };
	SCOPED_READING struct reading reading = filesystem_ask(filesystem, path, kind, haste);
	if (reading.answer.failure)
		return reading.answer.failure;
	if (kind == READING_TEXT &&
	    !(found->bytes = read_to_end(reading.fds[READING_CONTENTS], MAX_SOURCE_BYTES)))
		return errno;
	const struct stat *status = &reading.answer.status;
	found->stamp = (struct file_stamp){ status->st_dev, status->st_ino,
					    (uint64_t)status->st_size, epoch_ns(status->st_ctim) };
	found->change = change_since(filesystem->started_epoch_ns, &reading.answer);
	found->real_path = real_path_of(filesystem, path, &reading);
	return 0;
}

void found_file_clear(struct found_file *found)
{
	g_free(found->real_path);
	if (found->bytes)
		g_string_free(found->bytes, TRUE);
	*found = (struct found_file){ 0 };
}

char **filesystem_candidates(const struct filesystem *filesystem, const char *name)
{
	bool is_relative = name[0] != '/' && name[0] != '<';
	guint count = is_relative ? filesystem->directories->len : 1;
	char **paths = g_new0(char *, count + 1);
	for (guint i = 0; i < count; i++)
		paths[i] = is_relative
				   ? g_build_filename(filesystem->directories->pdata[i], name, NULL)
				   : g_strdup(name);
	return paths;
}

char *filesystem_resolve(const struct filesystem *filesystem, const char *name)
{
	if (name[0] == '<')
		return g_strdup(name);
	g_auto(GStrv) paths = filesystem_candidates(filesystem, name);
	for (char **path = paths; paths[1] && *path; path++)
		if (filesystem_has(filesystem, *path))
			return g_canonicalize_filename(*path, "/");
	return g_canonicalize_filename(paths[0], "/");
}

/* Returns NULL with errno set on failure. */
static char *read_git_file(const struct filesystem *filesystem, const char *directory,
			   const char *name)
{
	g_autofree char *path = g_build_filename(directory, ".git", name, NULL);
	SCOPED_FOUND_FILE struct found_file found = { 0 };
	errno = filesystem_look(filesystem, path, READING_TEXT, HURRIED, &found);
	return found.bytes ? g_strchomp(g_strdup(found.bytes->str)) : NULL;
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
	if (errno == ETIMEDOUT)
		return NULL;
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
	g_autofree char *directory = g_strdup(filesystem->directories->pdata[0]);
	for (char *cut = directory + strlen(directory); cut; cut = strrchr(directory, '/')) {
		*cut = '\0';
		g_autofree char *head = read_git_file(filesystem, directory, "HEAD");
		if (!head && errno == ETIMEDOUT)
			break;
		if (head && g_str_has_prefix(head, "ref: "))
			return commit_of_branch(filesystem, directory, head + strlen("ref: "));
		if (head)
			return commit_at(head);
	}
	return NULL;
}
