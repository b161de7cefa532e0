#include "record/forwarding.h"

#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/witness.h"

/* systemd, timeout and pkill signal us first and the program next. This lets them get there. */
#define SENDERS_TURN_MICROSECONDS 20000
/* Under a flood of signals, pass on those that we have. */
#define MAX_BATCH 1024

struct forwarding {
	pid_t program;
	struct side_process witness;
	bool asked_to_stop; /* since we were last continued */
};

struct forwarding *forwarding_create(pid_t program, char **command, char **arguments)
{
	struct forwarding forwarding = { .program = program };
	return witness_start(&forwarding.witness, program, command, arguments)
		       ? g_memdup2(&forwarding, sizeof(forwarding))
		       : NULL;
}

void forwarding_destroy(struct forwarding *forwarding)
{
	side_process_end(&forwarding->witness, false);
	g_free(forwarding);
}

bool signal_is_ending(int number)
{
	return number == SIGINT || number == SIGTERM || number == SIGQUIT || number == SIGHUP;
}

static bool is_our_own(const struct forwarding *forwarding, const struct signalfd_siginfo *info)
{
	if (info->ssi_code > 0) /* from the kernel */
		return info->ssi_signo == SIGCHLD || info->ssi_signo == SIGXCPU;
	return (pid_t)info->ssi_pid == getpid() || (pid_t)info->ssi_pid == forwarding->witness.pid;
}

/* Reads until `taken` and `in_group` cover the same signals. */
static void gather(const struct forwarding *forwarding, int signal_fd, GArray *taken,
		   struct signal_counts *in_group)
{
	guint before = 0;
	witness_count(&forwarding->witness, in_group);
	do {
		before = taken->len;
		struct signalfd_siginfo info;
		while (read(signal_fd, &info, sizeof(info)) == sizeof(info))
			if (!is_our_own(forwarding, &info))
				g_array_append_val(taken, info);
		if (taken->len > before)
			witness_count(&forwarding->witness, in_group);
	} while (taken->len > before && taken->len < MAX_BATCH);
}

static bool more_may_follow(const GArray *taken, const struct signal_counts *in_group)
{
	for (guint i = 0; i < taken->len; i++) {
		int number = (int)g_array_index(taken, struct signalfd_siginfo, i).ssi_signo;
		if (signal_is_ending(number) && !in_group->of[number])
			return true;
	}
	return false;
}

static void pass_on(const struct forwarding *forwarding, const struct signalfd_siginfo *info,
		    struct signal_counts *in_group)
{
	int number = (int)info->ssi_signo;
	bool has_it = in_group->of[number] && getpgid(forwarding->program) == getpgrp();
	/* One that the program sent was for its parent, or else for its whole group. */
	bool is_for_it = (pid_t)info->ssi_pid != forwarding->program;
	if (is_for_it && info->ssi_code == SI_QUEUE)
		sigqueue(forwarding->program, number,
			 (union sigval){ .sival_ptr = (void *)(uintptr_t)info->ssi_ptr });
	else if (is_for_it && !has_it)
		kill(forwarding->program, number);
	/* Real-time signals queue. Of any other, several that come together count as one. */
	if (number >= SIGRTMIN && info->ssi_code != SI_QUEUE && in_group->of[number])
		in_group->of[number]--;
}

/*
 * The shell watches us and not the program, so we stop when it does. A SIGSTOP that only the
 * program got is not job control, and its other processes run on.
 */
static void stop_with_program(struct forwarding *forwarding)
{
	siginfo_t stop = { 0 };
	waitid(P_PID, (id_t)forwarding->program, &stop, WSTOPPED | WNOHANG | WNOWAIT);
	if (stop.si_code != CLD_STOPPED ||
	    (stop.si_status == SIGSTOP && !forwarding->asked_to_stop))
		return;
	forwarding->asked_to_stop = false;
	witness_wake_us_with_program(&forwarding->witness);
	sigset_t one;
	sigset_t mask;
	sigemptyset(&one);
	sigaddset(&one, stop.si_status);
	signal(stop.si_status, SIG_DFL);
	raise(stop.si_status);
	pthread_sigmask(SIG_UNBLOCK, &one, &mask);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

void forwarding_take(struct forwarding *forwarding, int signal_fd, void (*observe)(int number))
{
	g_autoptr(GArray) taken = g_array_new(FALSE, FALSE, sizeof(struct signalfd_siginfo));
	struct signal_counts in_group = { 0 };
	gather(forwarding, signal_fd, taken, &in_group);
	if (more_may_follow(taken, &in_group)) {
		g_usleep(SENDERS_TURN_MICROSECONDS);
		gather(forwarding, signal_fd, taken, &in_group);
	}
	for (guint i = 0; i < taken->len; i++) {
		const struct signalfd_siginfo *info =
			&g_array_index(taken, struct signalfd_siginfo, i);
		uint32_t number = info->ssi_signo;
		if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU ||
		    number == SIGCONT)
			forwarding->asked_to_stop = number != SIGCONT;
		observe((int)number);
		pass_on(forwarding, info, &in_group);
	}
	stop_with_program(forwarding);
}
