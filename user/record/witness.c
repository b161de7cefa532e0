#include "record/witness.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAME "signal-witness"
#define LOOK_AGAIN_MS 50

enum request {
	COUNT,
	WAKE_US,
};

struct brief {
	pid_t profiler, program;
	const char *title;
	char **arguments;
};

/* pkill and killall should choose it when they choose the program, and not when only us. */
static void take_title(const struct brief *brief)
{
	prctl(PR_SET_NAME, NAME);
	char *start = brief->arguments[0];
	char *end = start;
	for (char **word = brief->arguments; *word == end; word++)
		end += strlen(*word) + 1;
	memset(start, 0, (size_t)(end - start));
	g_strlcpy(start, brief->title, (size_t)(end - start));
}

/* The kernel signals a group under a lock that setpgid() needs too. */
static void let_senders_finish(void)
{
	setpgid(0, getpgrp());
}

static void send_counts(int fd, pid_t profiler)
{
	struct signal_counts counts = { 0 };
	sigset_t all;
	sigfillset(&all);
	siginfo_t info;
	let_senders_finish();
	while (sigtimedwait(&all, &info, &(struct timespec){ 0 }) > 0)
		counts.of[info.si_signo] += info.si_pid != profiler;
	let_senders_finish();
	send(fd, &counts, sizeof(counts), MSG_NOSIGNAL);
}

static bool is_stopped(pid_t pid)
{
	char text[512];
	snprintf(text, sizeof(text), "/proc/%d/status", pid);
	SCOPED_FD int fd = open(text, O_RDONLY | O_CLOEXEC);
	ssize_t size = read(fd, text, sizeof(text) - 1);
	text[MAX(size, 0)] = '\0';
	return strstr(text, "\nState:\tT") || strstr(text, "\nState:\tt");
}

static void serve(int fd, const void *context)
{
	const struct brief *brief = context;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	take_title(brief);
	struct pollfd asked = { .fd = fd, .events = POLLIN };
	for (char request = 0; read(fd, &request, 1) == 1;) {
		if (request == COUNT)
			send_counts(fd, brief->profiler);
		while (request == WAKE_US && poll(&asked, 1, LOOK_AGAIN_MS) == 0)
			if (!is_stopped(brief->program))
				kill(brief->profiler, SIGCONT);
	}
}

bool witness_start(struct side_process *witness, pid_t program, char **command, char **arguments)
{
	g_autofree char *words = g_strjoinv(" ", command);
	g_autofree char *title = g_strconcat("witness: ", words, NULL);
	return side_process_start(witness, serve,
				  &(struct brief){ getpid(), program, title, arguments }, false);
}

static bool ask(const struct side_process *witness, char request)
{
	return send(witness->fd, &request, 1, MSG_NOSIGNAL) == 1;
}

void witness_count(const struct side_process *witness, struct signal_counts *counts)
{
	if (!ask(witness, COUNT))
		return;
	/* The group may have been stopped, and only we continued. */
	while (poll(&(struct pollfd){ .fd = witness->fd, .events = POLLIN }, 1, LOOK_AGAIN_MS) <
	       1) {
		siginfo_t stop = { 0 };
		waitid(P_PID, (id_t)witness->pid, &stop, WSTOPPED | WNOHANG | WNOWAIT);
		if (stop.si_pid)
			kill(witness->pid, SIGCONT);
	}
	struct signal_counts more;
	if (recv(witness->fd, &more, sizeof(more), MSG_WAITALL) == sizeof(more))
		for (int number = 1; number < NSIG; number++)
			counts->of[number] += more.of[number];
}

void witness_wake_us_with_program(const struct side_process *witness)
{
	ask(witness, WAKE_US);
}
