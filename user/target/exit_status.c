#include "target/exit_status.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#define PF_EXITING 0x4

/* From Linux 6.15, a pidfd keeps the status of a process that has been reaped. */
struct pidfd_exit_info {
	uint64_t mask, cgroup;
	uint32_t ids[11];
	int32_t exit_code;
};
#define GET_PIDFD_INFO _IOWR(0xFF, 11, struct pidfd_exit_info)
#define INFO_HAS_EXIT (1U << 3)

static bool ask_as_parent(pid_t pid, int *status)
{
	siginfo_t info = { 0 };
	if (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || !info.si_pid ||
	    info.si_code == CLD_TRAPPED)
		return false;
	*status = info.si_code == CLD_EXITED ? W_EXITCODE(info.si_status, 0) : info.si_status;
	return true;
}

static bool ask_pidfd(int pidfd, int *status)
{
	struct pidfd_exit_info info = { .mask = INFO_HAS_EXIT };
	if (ioctl(pidfd, GET_PIDFD_INFO, &info) != 0 || !(info.mask & INFO_HAS_EXIT))
		return false;
	*status = info.exit_code;
	return true;
}

enum exit_news exit_status_of(pid_t pid, int pidfd, bool is_ours, int *status)
{
	struct proc_stat stat;
	bool is_listed = proc_stat_of(pid, &stat);
	if (ask_as_parent(pid, status) || ask_pidfd(pidfd, status))
		return EXIT_SEEN;
	if (!is_listed)
		return EXIT_UNSEEN;
	if (!(stat.fields[STAT_FLAGS] & PF_EXITING))
		return poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, 0) > 0
			       ? EXIT_UNSEEN
			       : EXIT_NOT_YET;
	*status = (int)stat.fields[STAT_EXIT_CODE];
	/* A thread marks itself as exiting a moment before it stores its status. */
	return *status || (is_ours && (stat.state == 'Z' || !stat.fields[STAT_STACK_START]))
		       ? EXIT_SEEN
		       : EXIT_UNSEEN;
}

uint64_t oom_kill_count(void)
{
	static const char key[] = "\noom_kill ";
	g_autofree char *text = NULL;
	g_file_get_contents("/proc/vmstat", &text, NULL, NULL);
	const char *line = text ? strstr(text, key) : NULL;
	return line ? g_ascii_strtoull(line + strlen(key), NULL, 10) : 0;
}
