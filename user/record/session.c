#include "record/session.h"

#include <errno.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/browser.h"
#include "report/live/status_line.h"
#include "target/proc.h"

/* How long a launched program has to act on a signal before we save what we have. */
#define SIGNAL_GRACE_NS (2 * NS_PER_SEC)

struct session session_create(struct session_options options, struct sinks *sinks)
{
	GArray *target_fds = g_array_new(FALSE, FALSE, sizeof(int));
	g_array_set_clear_func(target_fds, (GDestroyNotify)close_fd);
	return (struct session){ .options = options, .sinks = sinks, .target_fds = target_fds };
}

static void stop_capture(struct session *session)
{
	g_clear_pointer(&session->live, live_destroy);
	g_clear_pointer(&session->control, control_destroy);
	g_clear_pointer(&session->capture, capture_destroy);
	g_clear_pointer(&session->saver, saver_destroy);
	g_clear_pointer(&session->heap_watch, heap_watch_destroy);
}

void session_clear(struct session *session)
{
	stop_capture(session);
	preloading_destroy(session->preloading);
	g_array_unref(session->target_fds);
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
	const struct session_options *options = &session->options;
	if (options->live && !(session->live = live_create(options->command != NULL, error)))
		return false;
	session->capture = capture_create(options->capture);
	capture_switch(session->capture, !options->off, NULL);
	if (options->capture->memory && !options->no_heap)
		session->heap_watch = heap_watch_create(session->capture, options->command != NULL);
	session->saver = saver_create(session->sinks, session->capture, session->heap_watch,
				      options->interval_ns);
	const struct identity *user = sinks_user(session->sinks);
	session->control =
		control_create(session->capture, session->saver, user ? user->uid : getuid());
	return true;
}

bool session_attach(struct session *session, GError **error)
{
	const GArray *pids = session->options.pids;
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

/* Returns the library's path, or NULL. */
static const char *offer_library(struct session *session)
{
	if (!capture_wants_library(session->capture))
		return NULL;
	g_autoptr(GError) why = NULL;
	session->preloading = preloading_create(&why);
	if (why) {
		say("going without the preloaded library: %s", why->message);
		return NULL;
	}
	capture_listen(session->capture, preloading_listener(session->preloading));
	return preloading_library(session->preloading);
}

int session_launch(struct session *session, struct launch *launch, GError **error)
{
	if (!session_watch(session, launch->pid, error) || !prepare_capture(session, error) ||
	    !capture_follow(session->capture, launch->pid, error))
		return EXIT_PROFILER_FAILED;
	control_add_target(session->control, launch->pid);
	return launch_release(launch, session->options.command[0], offer_library(session),
			      look_for_interpreter, session->capture, error);
}

unsigned session_wait(struct session *session, const int *fds, unsigned count, int64_t until_ns)
{
	GArray *targets = session->target_fds;
	g_autofree struct pollfd *watched = g_new(struct pollfd, count + 1 + targets->len);
	struct pollfd *signals = watched + count;
	for (unsigned i = 0; i < count; i++)
		watched[i] = (struct pollfd){ .fd = fds[i], .events = POLLIN };
	*signals = (struct pollfd){ .fd = signals_fd(), .events = POLLIN };
	for (guint i = 0; i < targets->len; i++)
		signals[1 + i] =
			(struct pollfd){ .fd = g_array_index(targets, int, i), .events = POLLIN };

	int64_t wait_ns = MAX(until_ns - now_ns(), 0);
	ppoll(watched, count + 1 + targets->len,
	      &(struct timespec){ wait_ns / NS_PER_SEC, wait_ns % NS_PER_SEC }, NULL);
	if (signals->revents)
		signals_acknowledge();
	for (guint i = targets->len; i-- > 0;)
		if (signals[1 + i].revents)
			g_array_remove_index_fast(targets, i);
	unsigned readable = 0;
	for (unsigned i = 0; i < count; i++)
		readable |= (unsigned)(watched[i].revents != 0) << i;
	return readable;
}

static int64_t grace_end_ns(void)
{
	int64_t interrupted_ns = signals_interrupted_ns();
	return interrupted_ns ? interrupted_ns + SIGNAL_GRACE_NS : INT64_MAX;
}

/*
 * Whoever asked the program to end may kill us all next. Returns whether the capture can go on: a
 * stream must not get a second report.
 */
static bool save_as_program_lives_on(struct session *session, bool writes_files)
{
	signals_program_lived_on();
	if (writes_files && sinks_are_one_stream(session->sinks))
		return false;
	if (writes_files && saver_save(session->saver, -1, NULL))
		say("the program runs on, and so does the capture; saving the profile so far");
	return true;
}

static void update_live_view(struct session *session, struct live_progress progress)
{
	g_autoptr(GArray) lines =
		live_is_due(session->live, progress) ? capture_live_lines(session->capture) : NULL;
	live_update(session->live, lines, progress);
}

static void run_capture(struct session *session, bool writes_files)
{
	int64_t duration_ns = session->options.duration_ns;
	struct status_line status =
		status_line_start(session->options.command != NULL, duration_ns);
	status.enabled &= !session->live;
	enum {
		KEYS,
		REQUESTS,
		EVENTS,
		SOURCES
	};
	const int fds[SOURCES] = { session->live ? live_fd(session->live) : -1,
				   control_fd(session->control), capture_fd(session->capture) };

	while (session->target_fds->len && !signals_end_capture()) {
		int64_t next_ns = capture_step(session->capture);
		struct live_progress progress = capture_progress(session->capture);
		if (duration_ns && progress.elapsed_ns >= duration_ns)
			break;
		if (duration_ns)
			next_ns = MIN(next_ns, now_ns() + duration_ns - progress.elapsed_ns);
		if (session->live)
			update_live_view(session, progress);
		heap_watch_step(session->heap_watch, progress);
		int64_t next_save_ns = saver_step(session->saver, progress.elapsed_ns);
		if (now_ns() >= grace_end_ns() && !save_as_program_lives_on(session, writes_files))
			break;
		next_ns = MIN(next_ns, grace_end_ns());
		status_line_update(&status, progress);

		unsigned readable = session_wait(session, fds, SOURCES, MIN(next_ns, next_save_ns));
		if (readable & 1U << KEYS && !live_take_keys(session->live))
			break;
		if (readable & 1U << REQUESTS)
			control_serve(session->control);
	}
	status_line_erase(&status);
}

bool session_record(struct session *session, profile_taker take, void *context)
{
	run_capture(session, !take);
	if (session->options.command && !session->target_fds->len && !signals_interruption())
		capture_mark_complete(session->capture);
	if (session->preloading)
		preloading_withdraw(session->preloading);
	heap_watch_note_processes(session->heap_watch);
	g_autoptr(GError) error = NULL;
	struct profile *profile = capture_finish(session->capture, &error);
	g_clear_pointer(&session->live, live_destroy);
	g_clear_pointer(&session->control, control_destroy);
	heap_watch_finish(session->heap_watch);
	heap_watch_describe(session->heap_watch, profile);
	if (!profile)
		say("%s", error->message);
	bool written =
		profile && (take ? take(context, profile) : saver_finish(session->saver, profile));
	if (written && !take && session->options.open_page)
		browser_show(sinks_page(session->sinks));
	stop_capture(session);
	return written;
}
