#include "cli/signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

/* How long a launched program has to act on a signal before we save what we have. */
#define SIGNAL_GRACE_NS (2 * NS_PER_SEC)

static bool interrupted;

struct signals signals_catch(pid_t child)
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
	if (child) {
		sigaddset(&signals, SIGUSR1);
		sigaddset(&signals, SIGUSR2);
	} else {
		/* Stopped, we could not detach the probes, and the target would pay for them
		 * meanwhile. */
		signal(SIGTSTP, SIG_IGN);
		signal(SIGTTOU, SIG_IGN);
		signal(SIGTTIN, SIG_IGN);
	}
	struct signals caught = { .fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK),
				  .child = child,
				  .deadline_ns = INT64_MAX };
	sigprocmask(SIG_BLOCK, &signals, &caught.mask_before);
	signal(SIGPIPE, SIG_IGN);
	return caught;
}

void signals_take(struct signals *signals)
{
	struct signalfd_siginfo info;
	while (read(signals->fd, &info, sizeof(info)) == sizeof(info)) {
		int number = (int)info.ssi_signo;
		/* The terminal has sent its signals to the program as well, and so has the program.
		 */
		bool reached_child = (info.ssi_code == SI_KERNEL && number != SIGHUP) ||
				     (pid_t)info.ssi_pid == signals->child;
		if (signals->child && !reached_child)
			kill(signals->child, number);
		if (number == SIGUSR1 || number == SIGUSR2)
			continue;
		interrupted = true;
		signals->deadline_ns = MIN(signals->deadline_ns,
					   now_ns() + (signals->child ? SIGNAL_GRACE_NS : 0));
	}
}

void signals_release(struct signals *signals)
{
	if (signals->fd < 0)
		return;
	signals->child = 0; /* it has been reaped, and its PID may be another's */
	signals_take(signals);
	close_fd(&signals->fd);
	sigprocmask(SIG_SETMASK, &signals->mask_before, NULL);
}

bool launch_was_interrupted(void)
{
	return interrupted;
}
