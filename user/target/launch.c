#include "target/launch.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target/proc.h"

#define EXEC_STOP (SIGTRAP | PTRACE_EVENT_EXEC << 8)
#define SYSCALL_STOP (SIGTRAP | 0x80)

struct child_failure {
	int in_exec;
	int code;
};

static struct {
	struct sigaction actions[NSIG];
	sigset_t mask;
	struct rlimit descriptors;
	int priority;
} given;

void launch_remember_state(void)
{
	for (int number = 1; number < NSIG; number++)
		sigaction(number, NULL, &given.actions[number]);
	sigprocmask(SIG_SETMASK, NULL, &given.mask);
	getrlimit(RLIMIT_NOFILE, &given.descriptors);
	given.priority = getpriority(PRIO_PROCESS, 0);
}

static void restore_state(void)
{
	for (int number = 1; number < NSIG; number++)
		sigaction(number, &given.actions[number], NULL);
	sigprocmask(SIG_SETMASK, &given.mask, NULL);
	setrlimit(RLIMIT_NOFILE, &given.descriptors);
	setpriority(PRIO_PROCESS, 0, given.priority);
}

static bool drop_privileges(const struct identity *user)
{
	/* Capabilities that were handed to the profiler are not the program's. */
	prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
	if (!user)
		return true;
	if (user->name) {
		setenv("USER", user->name, 1);
		setenv("LOGNAME", user->name, 1);
		setenv("HOME", user->home, 1);
	}
	return identity_become(user);
}

G_GNUC_NORETURN static void run_child(int channel_fd, char **command, const struct identity *user)
{
	restore_state();
	char go = 0;
	if (read(channel_fd, &go, 1) == 1) {
		struct child_failure failure = { .in_exec = drop_privileges(user) };
		if (failure.in_exec)
			execvp(command[0], command);
		failure.code = errno;
		send(channel_fd, &failure, sizeof(failure), MSG_NOSIGNAL);
	}
	_exit(EXIT_PROFILER_FAILED);
}

bool launch_prepare(struct launch *launch, char **command, const struct identity *user,
		    GError **error)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return fail(error, "cannot start %s: %s", command[0], g_strerror(errno));
	launch->pid = fork();
	if (launch->pid == 0) {
		close(ends[0]);
		run_child(ends[1], command, user);
	}
	close_fd(&ends[1]);
	launch->channel_fd = ends[0];
	if (launch->pid < 0) {
		close_fd(&launch->channel_fd);
		return fail(error, "cannot start %s: %s", command[0], g_strerror(errno));
	}
	/* If SIGCHLD came to us ignored, the kernel would discard the program's exit status. */
	signal(SIGCHLD, SIG_DFL);
	return true;
}

/* Returns a tracee's stop as waitpid() >> 8 would, or -1 if it has died and waits to be reaped. */
static int await_stop(pid_t pid)
{
	siginfo_t stop = { 0 };
	while (waitid(P_PID, (id_t)pid, &stop, WSTOPPED | WEXITED | WNOWAIT | __WALL) != 0)
		if (errno != EINTR)
			return -1;
	return stop.si_code == CLD_TRAPPED ? stop.si_status : -1;
}

static void detach(pid_t pid, int stop)
{
	/* It may have stopped for a signal, which must still be delivered. */
	uintptr_t pending = stop > 0 && stop < NSIG ? stop : 0;
	ptrace(PTRACE_DETACH, pid, NULL, pending);
}

static struct span find_glibc_loader(pid_t pid)
{
	g_autoptr(GArray) mappings = proc_code_mappings(pid);
	for (guint i = 0; i < mappings->len; i++) {
		const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
		if (strstr(mapping->path, "/ld-linux"))
			return mapping->span;
	}
	return (struct span){ 0 };
}

/* Runs a tracee from its exec to libc's first system call, by when all is relocated. Returns its
 * stop. */
static int run_loader(pid_t pid)
{
	int stop = await_stop(pid);
	struct span loader = stop == EXEC_STOP ? find_glibc_loader(pid) : (struct span){ 0 };
	struct __ptrace_syscall_info call = { .instruction_pointer = loader.start };
	while (span_has(loader, call.instruction_pointer) &&
	       ptrace(PTRACE_SYSCALL, pid, NULL, NULL) == 0) {
		stop = await_stop(pid);
		if (stop != SYSCALL_STOP ||
		    ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof(call), &call) <= 0)
			break;
	}
	return stop;
}

int launch_release(struct launch *launch, const char *program, void (*on_loaded)(void *context),
		   void *context, GError **error)
{
	bool traced = ptrace(PTRACE_SEIZE, launch->pid, NULL,
			     PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD) == 0;
	send(launch->channel_fd, "", 1, MSG_NOSIGNAL);
	int stop = traced ? run_loader(launch->pid) : -1;
	if (stop == SYSCALL_STOP)
		on_loaded(context);
	if (stop >= 0)
		detach(launch->pid, stop);

	struct child_failure failure;
	ssize_t got = recv(launch->channel_fd, &failure, sizeof(failure), MSG_WAITALL);
	close_fd(&launch->channel_fd);
	if (got != sizeof(failure))
		return 0;

	if (!failure.in_exec) {
		fail(error, "cannot become the user who ran sudo: %s; pass --as-root to stay root",
		     g_strerror(failure.code));
		return EXIT_PROFILER_FAILED;
	}
	const char *remedy = "";
	if (g_str_has_suffix(program, ".py"))
		remedy = "; put the interpreter first: scalene-bpf -- python3 SCRIPT";
	else if (failure.code == ENOENT)
		remedy = "; check the name and PATH, which sudo replaces";
	fail(error, "cannot run %s: %s%s", program, g_strerror(failure.code), remedy);
	return failure.code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

int launch_wait(struct launch *launch)
{
	close_fd(&launch->channel_fd);
	int status = 0;
	while (waitpid(launch->pid, &status, 0) < 0)
		if (errno != EINTR)
			return EXIT_PROFILER_FAILED;
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

bool launch_pause(pid_t pid)
{
	if (ptrace(PTRACE_SEIZE, pid, NULL, NULL) != 0)
		return false;
	ptrace(PTRACE_INTERRUPT, pid, NULL, NULL);
	return true;
}

void launch_resume(pid_t pid)
{
	int stop = await_stop(pid);
	if (stop >= 0)
		detach(pid, stop);
	else if (proc_parent(pid) != getpid())
		waitpid(pid, NULL,
			__WALL); /* its own parent hears of its death only after we have */
}
