#include "agent/switch.h"

#include <errno.h>
#include <unistd.h>

#include "record/control_socket.h"

struct agent_switch switch_open(void)
{
	g_autofree char *name = control_socket_name(namespace_of(getpid(), "pid"), getpid());
	int listener = packets_listen(packets_socket(), name);
	if (listener < 0)
		say("ctl will not work for this agent: %s", g_strerror(errno));
	return (struct agent_switch){ listener, -1 };
}

void switch_close(struct agent_switch *sockets)
{
	close_fd(&sockets->listener);
	close_fd(&sockets->client);
}

static bool obey(uid_t uid, const char *request, struct services *services, GError **error)
{
	if (uid != 0 && uid != geteuid())
		return fail(error,
			    "permission denied: only root and its own user may control an agent");
	if (strcmp(request, "on") != 0 && strcmp(request, "off") != 0)
		return fail(error, "an agent takes only --on and --off");
	return services_switch(services, strcmp(request, "on") == 0, error);
}

static void hear(struct agent_switch *sockets, struct services *services)
{
	char request[MAX_CONTROL_BYTES + 1] = "";
	if (sockets->client < 0 ||
	    (packet_receive(sockets->client, request, MAX_CONTROL_BYTES, NULL, 0) < 0 &&
	     errno == EAGAIN))
		return;
	g_autoptr(GError) error = NULL;
	obey(packets_peer(sockets->client).uid, request, services, &error);
	control_reply(sockets->client, error ? error->message : NULL, -1);
	sockets->client = -1;
}

void switch_serve(struct agent_switch *sockets, struct services *services)
{
	hear(sockets, services);
	int client = accept4(sockets->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (client < 0)
		return;
	close_fd(&sockets->client);
	sockets->client = client;
	hear(sockets, services);
}
