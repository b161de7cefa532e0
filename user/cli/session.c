#include "cli/session.h"

#include <errno.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli/status_line.h"
#include "target/proc.h"

bool session_init(struct session *session, const struct options *options, GError **error)
{
	*session = (struct session){ .options = options,
				     .signals = { .fd = -1, .deadline_ns = INT64_MAX },
				     .stop_fd = -1,
				     .target_fds = g_array_new(FALSE, FALSE, sizeof(int)) };
	g_array_set_clear_func(session->target_fds, (GDestroyNotify)close_fd);
	return proc_check(error) && outputs_prepare(&session->outputs, options, error);
}

static void stop_capture(struct session *session)
{
	g_clear_pointer(&session->live, live_destroy);
	g_clear_pointer(&session->control, control_destroy);
	g_clear_pointer(&session->capture, capture_destroy);
	g_clear_pointer(&session->saver, saver_destroy);
}

void session_clear(struct session *session)
{
	stop_capture(session);
	outputs_clear(&session->outputs);
	g_array_unref(session->target_fds);
	signals_release(&session->signals);
}

bool session_watch(struct session *session, pid_t pid, GError **error)
{
	int fd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (fd >= 0) {
		g_array_append_val(session->target_fds, fd);
		return true;
	}
	int cause = errno;
	g_autofree char *status = proc_read(pid, "status");
	g_autofree char *process = proc_status_field(status, "Tgid");
	if (process && g_ascii_strtoll(process, NULL, 10) != pid)
		return fail(error, "%d is a thread; give the PID of its process: -p %s", pid,
			    process);
	if (cause == ESRCH)
		return fail(error, "no such process: %d; check the PID with ps or pgrep", pid);
	return fail(error, "cannot watch process %d: %s; Linux 6.1 or later is needed", pid,
		    g_strerror(cause));
}

static bool prepare_capture(struct session *session, GError **error)
{
	const struct options *options = session->options;
	if (options->record.live &&
	    !(session->live = live_create(options->action == ACTION_LAUNCH, error)))
		return false;
	session->capture = capture_create(&options->capture);
	capture_switch(session->capture, !options->record.off, NULL);
	session->saver = saver_create(options, &session->outputs, session->capture, error);
	if (!session->saver)
		return false;
	const struct identity *user = session->outputs.user;
	session->control =
		control_create(session->capture, session->saver, user ? user->uid : getuid());
	return true;
}

bool session_attach(struct session *session, GError **error)
{
	const GArray *pids = session->options->record.pids;
	for (guint i = 0; i < pids->len; i++)
		if (!session_watch(session, g_array_index(pids, pid_t, i), error))
			return false;
	if (!prepare_capture(session, error) || !capture_attach(session->capture, pids, error))
		return false;
	for (guint i = 0; i < pids->len; i++)
		control_add_target(session->control, g_array_index(pids, pid_t, i));
	return true;
}

static void look_for_interpreter(void *capture)
{
	capture_step(capture);
}

int session_launch(struct session *session, struct launch *launch, GError **error)
{
	if (!session_watch(session, launch->pid, error) || !prepare_capture(session, error) ||
	    !capture_follow(session->capture, launch->pid, error))
		return EXIT_PROFILER_FAILED;
	control_add_target(session->control, launch->pid);
	return launch_release(launch, session->options->command[0], look_for_interpreter,
			      session->capture, error);
}

unsigned session_wait(struct session *session, const int *fds, unsigned count, int64_t until_ns)
{
	GArray *targets = session->target_fds;
	g_autofree struct pollfd *watched = g_new(struct pollfd, count + 1 + targets->len);
	struct pollfd *signals = watched + count;
	for (unsigned i = 0; i < count; i++)
		watched[i] = (struct pollfd){ .fd = fds[i], .events = POLLIN };
	*signals = (struct pollfd){ .fd = session->signals.fd, .events = POLLIN };
	for (guint i = 0; i < targets->len; i++)
		signals[1 + i] =
			(struct pollfd){ .fd = g_array_index(targets, int, i), .events = POLLIN };

	int64_t wait_ns = MAX(until_ns - now_ns(), 0);
	ppoll(watched, count + 1 + targets->len,
	      &(struct timespec){ wait_ns / NS_PER_SEC, wait_ns % NS_PER_SEC }, NULL);
	if (signals->revents)
		signals_take(&session->signals);
	for (guint i = targets->len; i-- > 0;)
		if (signals[1 + i].revents)
			g_array_remove_index_fast(targets, i);
	unsigned readable = 0;
	for (unsigned i = 0; i < count; i++)
		readable |= (unsigned)(watched[i].revents != 0) << i;
	return readable;
}

static void run_capture(struct session *session)
{
	const struct options *options = session->options;
	int64_t duration_ns = (int64_t)(options->record.duration_sec * NS_PER_SEC) +
			      (options->record.duration_sec > 0);
	struct status_line status =
		status_line_start(options->action == ACTION_LAUNCH, duration_ns);
	status.enabled &= !session->live;
	enum {
		STOP,
		KEYS,
		REQUESTS,
		EVENTS,
		SOURCES
	};
	const int fds[SOURCES] = { session->stop_fd, session->live ? live_fd(session->live) : -1,
				   control_fd(session->control), capture_fd(session->capture) };

	while (session->target_fds->len && now_ns() < session->signals.deadline_ns) {
		int64_t next_ns = capture_step(session->capture);
		struct capture_progress progress = capture_progress(session->capture);
		if (duration_ns && progress.elapsed_ns >= duration_ns)
			break;
		if (duration_ns)
			next_ns = MIN(next_ns, now_ns() + duration_ns - progress.elapsed_ns);
		if (session->live)
			live_update(session->live, session->capture, progress);
		int64_t next_save_ns = saver_step(session->saver, progress.elapsed_ns);
		status_line_update(&status, progress);

		unsigned readable = session_wait(session, fds, SOURCES, MIN(next_ns, next_save_ns));
		if (readable & 1U << STOP ||
		    (readable & 1U << KEYS && !live_take_keys(session->live)))
			break;
		if (readable & 1U << REQUESTS)
			control_serve(session->control);
	}
	status_line_erase(&status);
}

bool session_record(struct session *session, profile_taker take, void *context)
{
	run_capture(session);
	g_autoptr(GError) error = NULL;
	struct profile *profile = capture_finish(session->capture, &error);
	g_clear_pointer(&session->live, live_destroy);
	g_clear_pointer(&session->control, control_destroy);
	if (!profile)
		say("%s", error->message);
	bool written =
		profile && (take ? take(context, profile) : saver_finish(session->saver, profile));
	stop_capture(session);
	return written;
}
