#include "record/control_socket.h"

#include <inttypes.h>
#include <sys/stat.h>

uint64_t namespace_of(pid_t pid, const char *kind)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/ns/%s", pid, kind);
	struct stat status;
	return stat(path, &status) == 0 ? status.st_ino : 0;
}

char *control_socket_name(uint64_t pid_namespace, pid_t pid)
{
	return g_strdup_printf("scalene-bpf/%" PRIu64 "/%d", pid_namespace, pid);
}

void control_reply(int client_fd, const char *failure, int attached_fd)
{
	g_autofree char *text =
		failure ? g_strconcat(CONTROL_ERROR, failure, NULL) : g_strdup(CONTROL_OK);
	packet_send(client_fd, text, MIN(strlen(text), MAX_CONTROL_BYTES), &attached_fd,
		    attached_fd >= 0);
	close_fd(&client_fd);
}
