#include "target/thread_stats.h"

#include <fcntl.h>
#include <unistd.h>

#define FORKED_BUT_DID_NOT_EXEC 0x40

static bool read_numbers(int fd, uint64_t *numbers, size_t count)
{
	char text[256] = "";
	bool got = pread(fd, text, sizeof(text) - 1, 0) > 0;
	char *cursor = text;
	for (size_t i = 0; i < count; i++)
		numbers[i] = g_ascii_strtoull(cursor, &cursor, 10);
	return got;
}

struct thread_files thread_files_open(pid_t pid, pid_t tid)
{
	g_autofree char *stat = g_strdup_printf("task/%d/stat", tid);
	g_autofree char *schedstat = g_strdup_printf("task/%d/schedstat", tid);
	return (struct thread_files){ proc_open(pid, stat, O_RDONLY),
				      proc_open(pid, schedstat, O_RDONLY) };
}

void thread_files_close(struct thread_files *files)
{
	close_fd(&files->stat_fd);
	close_fd(&files->schedstat_fd);
}

enum thread_news thread_stats_update(struct thread_stats *stats, const struct thread_files *files)
{
	/* Some kernels and sandboxes have no schedstat, or only zeros in it. */
	uint64_t scheduler[3];
	bool exact = read_numbers(files->schedstat_fd, scheduler, G_N_ELEMENTS(scheduler)) &&
		     scheduler[2];
	if (exact && !stats->runnable && scheduler[2] == stats->turns &&
	    (int64_t)scheduler[0] == stats->cpu_ns)
		return THREAD_STILL;

	struct proc_stat stat;
	if (!proc_stat_read(files->stat_fd, &stat) || stat.state == 'Z' || stat.state == 'X')
		return THREAD_GONE;
	int64_t tick_ns = NS_PER_SEC / sysconf(_SC_CLK_TCK);
	stats->kernel_ns = (int64_t)stat.fields[STAT_KERNEL_TICKS] * tick_ns;
	stats->cpu_ns = exact ? (int64_t)scheduler[0]
			      : stats->kernel_ns + (int64_t)stat.fields[STAT_USER_TICKS] * tick_ns;
	stats->queued_ns = (int64_t)scheduler[1];
	stats->turns = scheduler[2];
	stats->runnable = stat.state == 'R';
	memcpy(stats->name, stat.name, sizeof(stats->name));
	return THREAD_MOVED;
}

GArray *process_threads(pid_t pid)
{
	GArray *tids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
	g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
	for (const char *name = NULL; directory && (name = g_dir_read_name(directory));) {
		pid_t tid = (pid_t)g_ascii_strtoll(name, NULL, 10);
		g_array_append_val(tids, tid);
	}
	return tids;
}

GArray *process_children(pid_t pid, const GArray *tids)
{
	if (access("/proc/thread-self/children", R_OK) != 0)
		return NULL;
	GArray *children = g_array_new(FALSE, FALSE, sizeof(pid_t));
	for (guint i = 0; i < tids->len; i++) {
		g_autofree char *name =
			g_strdup_printf("task/%d/children", g_array_index(tids, pid_t, i));
		g_autofree char *text = proc_read(pid, name);
		char *cursor = text;
		for (pid_t child = 0;
		     text && (child = (pid_t)g_ascii_strtoll(cursor, &cursor, 10));)
			g_array_append_val(children, child);
	}
	return children;
}

pid_t thread_inner_id(pid_t pid, pid_t tid)
{
	g_autofree char *name = g_strdup_printf("task/%d/status", tid);
	g_autofree char *status = proc_read(pid, name);
	g_autofree char *ids = proc_status_field(status, "NSpid");
	const char *last = ids ? strrchr(ids, '\t') : NULL;
	return last ? (pid_t)g_ascii_strtoll(last, NULL, 10) : tid;
}

uint64_t process_incarnation(pid_t pid)
{
	struct proc_stat stat;
	if (!proc_stat_of(pid, &stat) || stat.state == 'Z' || stat.state == 'X')
		return 0;
	return (stat.fields[STAT_START_TIME] << 32 ^ stat.fields[STAT_STACK_START] << 8 ^
		(stat.fields[STAT_FLAGS] & FORKED_BUT_DID_NOT_EXEC)) |
	       1;
}

int64_t process_private_bytes(pid_t pid)
{
	SCOPED_FD int fd = proc_open(pid, "statm", O_RDONLY);
	uint64_t pages[3]; /* all, resident, and resident from files */
	read_numbers(fd, pages, G_N_ELEMENTS(pages));
	return (int64_t)(pages[1] - pages[2]) * getpagesize();
}
