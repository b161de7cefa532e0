#include "record/signals.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "record/forwarding.h"
#include "util/streams.h"

#define PATIENCE_NS (3 * NS_PER_SEC)

static struct {
	int signal_fd, news_fd, user_fd;
	bool launching;
	bool under_nohup;
	sigset_t mask_before;
	GMutex lock; /* for `forwarding`, and for reading signal_fd */
	struct forwarding *forwarding;
	atomic_bool end_capture;
	atomic_int interruption;
	_Atomic int64_t interrupted_ns;
} signals = { .signal_fd = -1, .news_fd = -1, .user_fd = -1 };

static void interrupt(int number, bool end_capture)
{
	if (!signal_is_ending(number) || (number == SIGHUP && signals.under_nohup))
		return;
	signals.interruption = number;
	signals.interrupted_ns = now_ns();
	if (end_capture)
		signals.end_capture = true;
	eventfd_write(signals.news_fd, 1);
}

static void observe(int number)
{
	interrupt(number, !signals.launching);
}

static void take_signals(void)
{
	struct signalfd_siginfo info;
	g_mutex_lock(&signals.lock);
	if (signals.forwarding)
		forwarding_take(signals.forwarding, signals.signal_fd, observe);
	else
		while (read(signals.signal_fd, &info, sizeof(info)) == sizeof(info))
			observe((int)info.ssi_signo);
	g_mutex_unlock(&signals.lock);
}

static void *take_for_ever(void *unused)
{
	struct pollfd watched[] = { { .fd = signals.signal_fd, .events = POLLIN },
				    { .fd = signals.user_fd, .events = POLLIN } };
	while (poll(watched, G_N_ELEMENTS(watched), -1) >= 0 || errno == EINTR) {
		if (watched[0].revents)
			take_signals();
		if (watched[1].revents) {
			bool closed = read(signals.user_fd, &(char){ 0 }, 1) <= 0;
			watched[1].fd = closed ? -1 : signals.user_fd;
			interrupt(SIGINT, closed);
		}
	}
	return NULL;
}

static void finish_messages(void)
{
	int64_t since_ns = now_ns();
	while (!stderr_await_queue() && !signals_give_up(since_ns))
		;
}

static void start(const sigset_t *set)
{
	struct sigaction hang_up;
	signals.under_nohup =
		sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler == SIG_IGN;
	sigprocmask(SIG_BLOCK, set, &signals.mask_before);
	signals.signal_fd = signalfd(-1, set, SFD_CLOEXEC | SFD_NONBLOCK);
	signals.news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	g_thread_unref(g_thread_new("signals", take_for_ever, NULL));
	stderr_start_queue();
	atexit(finish_messages);
}

void signals_catch_for_attach(void)
{
	/* Stopped, we would lose events for nothing: the target runs on. */
	signal(SIGTSTP, SIG_IGN);
	signal(SIGTTOU, SIG_IGN);
	signal(SIGTTIN, SIG_IGN);
	sigset_t ending;
	sigemptyset(&ending);
	for (int number = 1; number < NSIG; number++)
		if (signal_is_ending(number))
			sigaddset(&ending, number);
	start(&ending);
}

void signals_catch_for_launch(void)
{
	sigset_t all;
	sigfillset(&all);
	signals.launching = true;
	start(&all);
}

void signals_catch_for_helper(int fd)
{
	signals.user_fd = fd;
	signals_catch_for_attach();
}

bool signals_forward_to(pid_t program, char **command, char **arguments, GError **error)
{
	g_mutex_lock(&signals.lock);
	signals.forwarding = forwarding_create(program, command, arguments);
	bool started = signals.forwarding ||
		       fail(error, "cannot start %s: %s", command[0], g_strerror(errno));
	if (signals.interrupted_ns) /* it came when there was no program to give it to */
		kill(program, signals.interruption);
	g_mutex_unlock(&signals.lock);
	return started;
}

void signals_stop_forwarding(void)
{
	take_signals(); /* one that was for this program must not be passed to the next */
	g_mutex_lock(&signals.lock);
	g_clear_pointer(&signals.forwarding, forwarding_destroy);
	g_mutex_unlock(&signals.lock);
}

const sigset_t *signals_mask_before(void)
{
	return &signals.mask_before;
}

int signals_fd(void)
{
	return signals.news_fd;
}

void signals_acknowledge(void)
{
	eventfd_read(signals.news_fd, &(eventfd_t){ 0 });
}

bool signals_end_capture(void)
{
	return signals.end_capture;
}

int64_t signals_interrupted_ns(void)
{
	return signals.interrupted_ns;
}

void signals_program_lived_on(void)
{
	signals.interrupted_ns = 0;
}

bool signals_give_up(int64_t stalled_since_ns)
{
	int64_t interrupted_ns = signals.interrupted_ns;
	return interrupted_ns && now_ns() > MAX(interrupted_ns, stalled_since_ns) + PATIENCE_NS;
}

int signals_interruption(void)
{
	take_signals(); /* the program may have ended by one that our thread is still holding */
	return signals.interruption;
}
