#include "record/control_server.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "record/control_socket.h"
#include "target/filesystem.h"
#include "target/thread_stats.h"

/* A client that connects and says nothing loses its place to the next. */
#define MAX_SILENT_CLIENTS 64
#define MAX_CONTAINERS 1024

struct namespaces {
	uint64_t pid, network;
};

struct control {
	struct capture *capture;
	struct saver *saver;
	uid_t owner;
	int epoll_fd;
	GArray *listeners;  /* int */
	GArray *clients;    /* int, the oldest first */
	GArray *targets;    /* pid_t */
	GArray *containers; /* struct namespaces, ours first */
};

static void watch(const struct control *control, GArray *fds, int fd)
{
	epoll_ctl(control->epoll_fd, EPOLL_CTL_ADD, fd,
		  &(struct epoll_event){ EPOLLIN, { .fd = fd } });
	g_array_append_val(fds, fd);
}

static struct namespaces namespaces_of(pid_t pid)
{
	return (struct namespaces){ namespace_of(pid, "pid"), namespace_of(pid, "net") };
}

static void *make_socket_there(void *namespace_fd)
{
	return GINT_TO_POINTER(
		setns(GPOINTER_TO_INT(namespace_fd), CLONE_NEWNET) == 0 ? packets_socket() : -1);
}

/* Lets a program in a container find us under the PID that it knows. Its children find their way
 * from that, so one name serves a container unless this is asked `again`. */
static void listen_in_container(struct control *control, pid_t pid, bool again)
{
	struct namespaces theirs = namespaces_of(pid);
	const struct namespaces *known = (struct namespaces *)control->containers->data;
	for (guint i = 0; i < (again ? 1 : control->containers->len); i++)
		if (memcmp(&known[i], &theirs, sizeof(theirs)) == 0)
			return;
	if (!theirs.pid || control->containers->len > MAX_CONTAINERS)
		return;
	/* On a thread of its own, which takes the change of namespace with it when it ends. */
	SCOPED_FD int network_fd = proc_open(pid, "ns/net", O_RDONLY);
	int fd = theirs.network == known->network
			 ? packets_socket()
			 : GPOINTER_TO_INT(g_thread_join(g_thread_new(
				   "listen", make_socket_there, GINT_TO_POINTER(network_fd))));
	g_autofree char *name = control_socket_name(theirs.pid, thread_inner_id(pid, pid));
	if ((fd = packets_listen(fd, name)) >= 0)
		watch(control, control->listeners, fd);
	g_array_append_val(control->containers, theirs);
}

static void on_interpreter(void *control, pid_t pid)
{
	listen_in_container(control, pid, false);
}

static GArray *descriptors_create(void)
{
	return g_array_new(FALSE, FALSE, sizeof(int));
}

struct control *control_create(struct capture *capture, struct saver *saver, uid_t owner)
{
	struct control *control = g_new(struct control, 1);
	*control = (struct control){ capture,
				     saver,
				     owner,
				     epoll_create1(EPOLL_CLOEXEC),
				     descriptors_create(),
				     descriptors_create(),
				     g_array_new(FALSE, FALSE, sizeof(pid_t)),
				     g_array_new(FALSE, FALSE, sizeof(struct namespaces)) };
	struct namespaces ours = namespaces_of(getpid());
	g_array_append_val(control->containers, ours);
	control_add_name(control, getpid());
	capture_observe(capture, on_interpreter, control);
	return control;
}

void control_destroy(struct control *control)
{
	if (!control)
		return;
	capture_observe(control->capture, NULL, NULL);
	g_array_set_clear_func(control->listeners, (GDestroyNotify)close_fd);
	g_array_set_clear_func(control->clients, (GDestroyNotify)close_fd);
	GArray *arrays[] = { control->listeners, control->clients, control->targets,
			     control->containers };
	for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
		g_array_unref(arrays[i]);
	close_fd(&control->epoll_fd);
	g_free(control);
}

void control_add_name(struct control *control, pid_t pid)
{
	g_autofree char *name = control_socket_name(
		g_array_index(control->containers, struct namespaces, 0).pid, pid);
	int fd = packets_listen(packets_socket(), name);
	if (fd >= 0)
		watch(control, control->listeners, fd);
	else if (errno == EADDRINUSE)
		say("another profiler answers for process %d; to control this one, use ctl --pid "
		    "%d",
		    pid, getpid());
	else
		say("ctl will not work for process %d: %s", pid, g_strerror(errno));
}

void control_add_target(struct control *control, pid_t pid)
{
	g_array_append_val(control->targets, pid);
	control_add_name(control, pid);
	listen_in_container(control, pid, true);
}

int control_fd(const struct control *control)
{
	return control->epoll_fd;
}

static bool is_allowed(const struct control *control, struct ucred peer)
{
	bool allowed = peer.uid == 0 || peer.uid == geteuid() || peer.uid == control->owner ||
		       capture_follows(control->capture, peer.pid);
	for (guint i = 0; i < control->targets->len && !allowed; i++) {
		/* Once a target has gone, its PID may be a stranger's. */
		pid_t pid = g_array_index(control->targets, pid_t, i);
		struct identity *identity =
			capture_follows(control->capture, pid) ? identity_of_process(pid) : NULL;
		allowed = identity && identity->uid == peer.uid;
		identity_destroy(identity);
	}
	return allowed;
}

/* A worker that has given up root must not read its master's files through us. */
static void withhold_sources(struct profile *profile, pid_t reader)
{
	struct filesystem *filesystem = filesystem_of(reader);
	for (guint i = 0; i < profile->files->len; i++) {
		struct source_file *file = profile->files->pdata[i];
		if (file->path[0] == '<' || filesystem_has(filesystem, file->path))
			continue;
		for (guint line = 0; line < file->text->len; line++) {
			g_free(file->text->pdata[line]);
			file->text->pdata[line] = g_strdup("\n");
		}
		g_free(file->warning);
		file->warning =
			g_strdup("source not available: the process that asked cannot read it");
	}
	filesystem_unref(filesystem);
}

static bool start_report(struct control *control, int client_fd, const char *name, GError **error)
{
	const struct format *format = format_for(name);
	g_autofree char *endings = format_endings();
	if (!format)
		return fail(error, "a report's name must end in %s", endings);
	if (control->targets->len > 1)
		return fail(error, "this profiler has other targets too, whose figures are not for "
				   "this one; use scalene-bpf ctl --save");
	struct profile *profile = saver_snapshot(control->saver, error);
	if (!profile)
		return false;
	withhold_sources(profile, packets_peer(client_fd).pid);
	saver_render(control->saver, profile, format, client_fd);
	return true;
}

static const char *after(const char *text, const char *prefix)
{
	return g_str_has_prefix(text, prefix) ? text + strlen(prefix) : NULL;
}

/* Takes over the connection. */
static void answer(struct control *control, int client_fd, const char *request)
{
	g_autoptr(GError) error = NULL;
	bool handed_on = false;
	if (!is_allowed(control, packets_peer(client_fd)))
		fail(&error, "permission denied: only root, the profiler's user and the target's "
			     "user may control it");
	else if (strcmp(request, "on") == 0 || strcmp(request, "off") == 0)
		capture_switch(control->capture, strcmp(request, "on") == 0, &error);
	else if (after(request, "only "))
		capture_choose(control->capture, after(request, "only "), &error);
	else if (strcmp(request, "save") == 0)
		handed_on = saver_save(control->saver, client_fd, &error);
	else if (after(request, "report "))
		handed_on = start_report(control, client_fd, after(request, "report "), &error);
	else
		fail(&error, "unknown request; use the same release of scalene-bpf on both sides");
	if (!handed_on)
		control_reply(client_fd, error ? error->message : NULL, -1);
}

static int take_client(struct control *control, guint index)
{
	int fd = g_array_index(control->clients, int, index);
	g_array_remove_index(control->clients, index);
	epoll_ctl(control->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
	return fd;
}

void control_serve(struct control *control)
{
	struct epoll_event ready;
	if (epoll_wait(control->epoll_fd, &ready, 1, 0) != 1)
		return;
	for (guint i = 0; i < control->clients->len; i++) {
		if (g_array_index(control->clients, int, i) != ready.data.fd)
			continue;
		char request[MAX_CONTROL_BYTES + 1] = "";
		int fd = take_client(control, i);
		packet_receive(fd, request, MAX_CONTROL_BYTES, NULL, 0);
		answer(control, fd, request);
		return;
	}
	if (control->clients->len == MAX_SILENT_CLIENTS)
		close(take_client(control, 0));
	int fd = accept4(ready.data.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (fd >= 0)
		watch(control, control->clients, fd);
}
