#include "record/side_process.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

bool side_process_start(struct side_process *side, side_job job, const void *context,
			bool keep_stdout)
{
	int ends[2];
	*side = (struct side_process){ .fd = -1 };
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return false;
	pid_t pid = fork();
	if (pid == 0) {
		sigset_t all;
		sigfillset(&all);
		sigprocmask(SIG_SETMASK, &all, NULL);
		close(ends[0]);
		dup2(ends[1], STDIN_FILENO);
		closefrom(keep_stdout ? STDERR_FILENO : STDOUT_FILENO);
		job(STDIN_FILENO, context);
		_exit(0);
	}
	close_fd(&ends[1]);
	if (pid < 0)
		close_fd(&ends[0]);
	*side = (struct side_process){ MAX(pid, 0), ends[0] };
	return pid > 0;
}

void side_process_end(struct side_process *side, bool stuck)
{
	if (side->pid) {
		kill(side->pid, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(side->pid, NULL, stuck ? WNOHANG : 0));
	}
	close_fd(&side->fd);
	side->pid = 0;
}
