/* The two commands that capture: launch and attach. */
#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/hook.h"
#include "cli/outputs.h"
#include "cli/status_line.h"
#include "target/proc.h"

/* How long a launched program has to act on a signal before we save what we have. */
#define SIGNAL_GRACE_NS (2 * NS_PER_SEC)

struct session {
	const struct options *options;
	struct outputs outputs;
	struct capture *capture;
	pid_t child; /* 0 when attached: such a process is never signalled */
	int target_fd;
	int signal_fd;
	int64_t deadline_ns;
};

static int open_pid(pid_t pid)
{
	return (int)syscall(SYS_pidfd_open, pid, 0);
}

static int catch_signals(bool launched)
{
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGQUIT);
	/* Under nohup, a hang-up must not end the capture. */
	struct sigaction hang_up;
	if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN)
		sigaddset(&signals, SIGHUP);
	if (launched) {
		sigaddset(&signals, SIGUSR1);
		sigaddset(&signals, SIGUSR2);
	} else {
		/* Stopped, we could not detach the probes, and the target would pay for them
		 * meanwhile. */
		signal(SIGTSTP, SIG_IGN);
		signal(SIGTTOU, SIG_IGN);
	}
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

static void take_signals(struct session *session)
{
	struct signalfd_siginfo info;
	while (read(session->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		int number = (int)info.ssi_signo;
		/* The terminal has sent its signals to the program as well, and so has the program.
		 */
		bool reached_child = (info.ssi_code == SI_KERNEL && number != SIGHUP) ||
				     (pid_t)info.ssi_pid == session->child;
		if (session->child && !reached_child)
			kill(session->child, number);
		if (number != SIGUSR1 && number != SIGUSR2)
			session->deadline_ns =
				MIN(session->deadline_ns,
				    now_ns() + (session->child ? SIGNAL_GRACE_NS : 0));
	}
}

/* Returns whether the target still runs. A negative `ring_fd` is not watched. */
static bool await_anything(struct session *session, int ring_fd, int timeout_ms)
{
	struct pollfd watched[] = { { .fd = session->target_fd, .events = POLLIN },
				    { .fd = session->signal_fd, .events = POLLIN },
				    { .fd = ring_fd, .events = POLLIN } };
	poll(watched, G_N_ELEMENTS(watched), timeout_ms);
	if (watched[1].revents)
		take_signals(session);
	return !watched[0].revents;
}

static void run_capture(struct session *session)
{
	const struct options *options = session->options;
	int64_t duration_ns = (int64_t)(options->record.duration_sec * NS_PER_SEC) +
			      (options->record.duration_sec > 0);
	struct status_line status =
		status_line_start(session->child != 0, options->capture.memory, duration_ns);
	for (bool running = true; running && now_ns() < session->deadline_ns;) {
		int timeout_ms = capture_step(session->capture);
		struct capture_progress progress = capture_progress(session->capture);
		if (duration_ns && progress.elapsed_ns >= duration_ns)
			break;
		status_line_update(&status, progress);
		running = await_anything(session, capture_fd(session->capture), timeout_ms);
	}
	status_line_erase(&status);
}

/* Captures until it is time to stop, then writes the reports. */
static bool record(struct session *session, profile_taker take, void *context)
{
	run_capture(session);
	g_autoptr(GError) error = NULL;
	struct profile *profile = capture_finish(session->capture, &error);
	if (!profile)
		say("%s", error->message);
	bool written = profile && (take ? take(context, g_steal_pointer(&profile))
					: outputs_write(&session->outputs, profile, true));
	profile_destroy(profile);
	g_clear_pointer(&session->capture, capture_destroy);
	return written;
}

static struct session session_start(const struct options *options)
{
	return (struct session){
		.options = options, .target_fd = -1, .signal_fd = -1, .deadline_ns = INT64_MAX
	};
}

static void session_clear(struct session *session)
{
	capture_destroy(session->capture);
	outputs_clear(&session->outputs);
	close_fd(&session->target_fd);
	close_fd(&session->signal_fd);
}

static void look_for_interpreter(void *capture)
{
	capture_step(capture);
}

/* Returns 0 once the program runs, or else the exit status. */
static int start_program(struct session *session, struct launch *launch, GError **error)
{
	session->child = launch->pid;
	session->target_fd = open_pid(launch->pid);
	if (session->target_fd < 0) {
		fail(error, "cannot watch the program: %s; Linux 6.1 or later is needed",
		     g_strerror(errno));
		return EXIT_PROFILER_FAILED;
	}
	session->signal_fd = catch_signals(true);
	session->capture = capture_create(&session->options->capture);
	if (!capture_follow(session->capture, launch->pid, error))
		return EXIT_PROFILER_FAILED;
	return launch_release(launch, session->options->command[0], look_for_interpreter,
			      session->capture, error);
}

int launch_once(const struct options *options, profile_taker take, void *context)
{
	__attribute__((cleanup(session_clear))) struct session session = session_start(options);
	g_autoptr(GError) error = NULL;
	struct launch launch;
	if (options->record.small_objects)
		setenv("PYTHONMALLOC", "malloc", 1);
	if (!outputs_prepare(&session.outputs, options, &error) ||
	    !launch_prepare(&launch, options->command, session.outputs.user, &error)) {
		say("%s", error->message);
		return EXIT_PROFILER_FAILED;
	}
	int failure = start_program(&session, &launch, &error);
	if (failure) {
		say("%s", error->message);
		launch_wait(&launch);
		return failure;
	}

	bool written = record(&session, take, context);
	/* After --duration the program goes on, and its signals must still reach it. */
	while (await_anything(&session, -1, -1))
		;
	int status = launch_wait(&launch);
	return status || written ? status : EXIT_PROFILER_FAILED;
}

int command_launch(const struct options *options)
{
	__attribute__((cleanup(hook_remove))) struct hook *hook = hook_install(options);
	return options->gate.repeat ? command_repeat(options) : launch_once(options, NULL, NULL);
}

static bool open_target(struct session *session, pid_t pid, GError **error)
{
	session->target_fd = open_pid(pid);
	if (session->target_fd >= 0)
		return true;
	int cause = errno;
	g_autofree char *status = proc_read(pid, "status");
	g_autofree char *process = proc_status_field(status, "Tgid");
	if (process && g_ascii_strtoll(process, NULL, 10) != pid)
		return fail(error, "%d is a thread; give the PID of its process: -p %s", pid,
			    process);
	if (cause == ESRCH)
		return fail(error, "no such process: %d; check the PID with ps or pgrep", pid);
	return fail(error, "cannot watch process %d: %s", pid, g_strerror(cause));
}

int command_attach(const struct options *options)
{
	__attribute__((cleanup(session_clear))) struct session session = session_start(options);
	g_autoptr(GError) error = NULL;
	pid_t pid = g_array_index(options->record.pids, pid_t, 0);
	session.signal_fd = catch_signals(false);
	session.capture = capture_create(&options->capture);
	if (!open_target(&session, pid, &error) ||
	    !outputs_prepare(&session.outputs, options, &error) ||
	    !capture_attach(session.capture, pid, &error)) {
		say("%s", error->message);
		return EXIT_FAILURE;
	}
	say("profiling process %d%s", pid, options->record.duration_sec ? "" : "; Ctrl-C ends it");
	return record(&session, NULL, NULL) ? EXIT_SUCCESS : EXIT_FAILURE;
}
