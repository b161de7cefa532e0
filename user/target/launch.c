#include "target/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "preload/programs.h"
#include "preload/protocol.h"
#include "target/proc.h"

#define EXEC_STOP (SIGTRAP | PTRACE_EVENT_EXEC << 8)
#define SYSCALL_STOP (SIGTRAP | 0x80)
#define MAX_INTERPRETERS 5 /* the kernel's limit on a chain of scripts */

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

static int execute(const void *command, char *const *environment)
{
	return execvpe(*(char *const *)command, command, environment);
}

/* It asks only now, with the rights that the program will have. */
static void execute_with(const char *library, char **command)
{
	struct program program = { command[0], .searches_path = true, .leads_to_python = true };
	programs_start();
	if (library[0] && program_takes(library, program, environ))
		program_run_with(library, environ, execute, command);
	else
		execute(command, environ);
}

G_GNUC_NORETURN static void run_child(int channel_fd, char **command, const struct identity *user)
{
	restore_state();
	char library[PRELOAD_PATH_BYTES];
	if (recv(channel_fd, library, sizeof(library), MSG_WAITALL) == sizeof(library)) {
		struct child_failure failure = { .in_exec = drop_privileges(user) };
		if (failure.in_exec)
			execute_with(library, command);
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

static char *script_interpreter(const char *path)
{
	char line[256] = ""; /* as much as the kernel reads */
	SCOPED_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (read(fd, line, sizeof(line) - 1) < 2 || !g_str_has_prefix(line, "#!"))
		return NULL;
	const char *name = line + 2 + strspn(line + 2, " \t");
	return g_strndup(name, strcspn(name, " \t\n"));
}

/* The kernel withholds a file's setuid bit and capabilities from a tracee of a plain user. */
static bool tracing_would_cost_rights(const char *program)
{
	struct identity *self = identity_of_process(getpid());
	bool trusted = self && self->capabilities >> CAP_SYS_PTRACE & 1;
	identity_destroy(self);
	g_autofree char *path = trusted ? NULL : g_find_program_in_path(program);
	struct stat status;
	for (int depth = 0; depth <= MAX_INTERPRETERS && path && stat(path, &status) == 0;
	     depth++) {
		if (status.st_mode & (S_ISUID | S_ISGID) ||
		    getxattr(path, "security.capability", NULL, 0) > 0)
			return true;
		g_autofree char *script = path;
		path = S_ISREG(status.st_mode) ? script_interpreter(script) : NULL;
	}
	return false;
}

int launch_release(struct launch *launch, const char *program, const char *library,
		   void (*on_loaded)(void *context), void *context, GError **error)
{
	bool traced = !tracing_would_cost_rights(program) &&
		      ptrace(PTRACE_SEIZE, launch->pid, NULL,
			     PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD) == 0;
	char go[PRELOAD_PATH_BYTES] = "";
	g_strlcpy(go, library ? library : "", sizeof(go));
	send(launch->channel_fd, go, sizeof(go), MSG_NOSIGNAL);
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
