#include "cli/options/program_path.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "target/proc.h"

struct search {
	const char *path;
	char *found;
	int absence; /* the errno that showed a root not to have it */
	bool is_unsure;
};

static char *path_of(int fd)
{
	g_autofree char *link = g_strdup_printf("fd/%d", fd);
	return proc_readlink(getpid(), link);
}

static void look_in_root_of(struct search *search, pid_t pid)
{
	SCOPED_FD int root_fd = proc_open(pid, "root", O_PATH | O_DIRECTORY);
	if (root_fd < 0) {
		search->is_unsure |= errno != ENOENT; /* which is for one that has exited */
		return;
	}
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	SCOPED_FD int fd = (int)syscall(SYS_openat2, root_fd, search->path, &how, sizeof(how));
	if (fd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)) {
		search->absence = errno;
		return;
	}
	/* After a chroot, both are named from our root. */
	g_autofree char *root = path_of(root_fd);
	g_autofree char *whole = path_of(fd);
	if (root && whole && g_str_has_prefix(whole, root))
		search->found = g_build_filename("/", whole + strlen(root), NULL);
	else
		search->is_unsure = true;
}

static void look_in_tree_of(struct search *search, pid_t pid)
{
	look_in_root_of(search, pid);
	g_autoptr(GArray) descendants = search->found ? NULL : proc_descendants(pid);
	for (guint i = 0; descendants && !search->found && i < descendants->len; i++)
		look_in_root_of(search, g_array_index(descendants, pid_t, i));
}

static struct search search_for(const char *path, const GArray *pids)
{
	struct search search = { .path = path };
	if (!pids->len)
		look_in_root_of(&search, getpid());
	for (guint i = 0; !search.found && i < pids->len; i++)
		look_in_tree_of(&search, g_array_index(pids, pid_t, i));
	return search;
}

bool program_path_resolve(const char *typed, const GArray *pids, char **real, char **alias,
			  GError **error)
{
	g_autofree char *directory = g_get_current_dir();
	g_autofree char *absolute =
		g_build_filename(g_path_is_absolute(typed) ? "/" : directory, typed, NULL);
	struct search search = search_for(absolute, pids);
	if (!search.found && search.absence && !search.is_unsure)
		return fail(error, "cannot find --program-path %s%s: %s; %s", absolute,
			    pids->len ? " in the root of the process" : "",
			    g_strerror(search.absence),
			    pids->len ? "give the path as the process sees it"
				      : "mend it, or for code in another root, use --profile-only");

	/* Tidying takes a ".." after a link to another place than the kernel does. */
	g_autofree char *tidy = g_canonicalize_filename(absolute, NULL);
	g_autofree char *tidy_leads_to = search_for(tidy, pids).found;
	*real = search.found ? search.found : g_strdup(tidy);
	*alias = g_strcmp0(tidy_leads_to, *real) == 0 ? g_steal_pointer(&tidy) : NULL;
	return true;
}

void program_path_for_view(const char *typed, char **real, char **alias)
{
	struct search search = { .path = *alias = g_canonicalize_filename(typed, NULL) };
	look_in_root_of(&search, getpid());
	*real = search.found ? search.found : g_strdup(*alias);
}
