#include "cli/commands/control.h"

#include <stdlib.h>
#include <unistd.h>

#include "record/control_socket.h"
#include "target/identity.h"
#include "target/proc.h"

#define PATIENCE_SEC 120
#define MAX_ANCESTORS 256

/* Anyone can bind any name. One counts if it is root's, ours, or that of the process's user. */
static bool may_answer_for(uid_t uid, pid_t pid)
{
	struct identity *owner = identity_of_process(pid);
	bool may = uid == 0 || uid == getuid() || uid == geteuid() || (owner && uid == owner->uid);
	identity_destroy(owner);
	return may;
}

/* A worker is reached through the process that the profiler was given. */
static int connect_for(pid_t pid, uid_t *stranger)
{
	int fd = -1;
	for (int tries = 0; fd < 0 && pid > 0 && tries < MAX_ANCESTORS; tries++) {
		g_autofree char *name = control_socket_name(namespace_of(getpid(), "pid"), pid);
		fd = packets_connect(name);
		if (fd >= 0 && !may_answer_for(packets_peer(fd).uid, pid)) {
			*stranger = packets_peer(fd).uid;
			close_fd(&fd);
		}
		pid = proc_parent(pid);
	}
	return fd;
}

static bool ask(pid_t pid, const char *request, GError **error)
{
	uid_t stranger = 0;
	SCOPED_FD int fd = connect_for(pid, &stranger);
	if (fd < 0 && stranger)
		return fail(
			error,
			"refusing the socket for process %d, which another user (%u) made; give "
			"the profiler's own PID",
			pid, stranger);
	if (fd < 0 && proc_parent(pid) < 0)
		return fail(error, "no such process: %d; check the PID with ps or pgrep", pid);
	if (fd < 0)
		return fail(error,
			    "process %d is neither a profiler nor being profiled; start one with "
			    "scalene-bpf --off -p PID",
			    pid);

	struct timeval patience = { .tv_sec = PATIENCE_SEC };
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	char reply[MAX_CONTROL_BYTES + 1] = "";
	if (!packet_send(fd, request, strlen(request), NULL, 0) ||
	    packet_receive(fd, reply, MAX_CONTROL_BYTES, NULL, 0) <= 0)
		return fail(error,
			    "the profiler of process %d did not answer; it may have ended or be "
			    "stopped",
			    pid);
	return strcmp(reply, CONTROL_OK) == 0 ||
	       fail(error, "%s",
		    reply + (g_str_has_prefix(reply, CONTROL_ERROR) ? strlen(CONTROL_ERROR) : 0));
}

int command_control(const struct options *options)
{
	const struct record_options *record = &options->record;
	int status = EXIT_SUCCESS;
	for (guint i = 0; i < record->pids->len; i++) {
		pid_t pid = g_array_index(record->pids, pid_t, i);
		g_autoptr(GError) error = NULL;
		if (((record->on || record->off) && !ask(pid, record->on ? "on" : "off", &error)) ||
		    (record->save && !ask(pid, "save", &error))) {
			say("%s", error->message);
			status = EXIT_FAILURE;
		}
	}
	return status;
}
