#include "agent/health_outlets.h"

#include <errno.h>
#include <poll.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent/health_http.h"

#define REPORT_PAUSE_NS (10 * NS_PER_SEC)

struct health_outlets {
	const char *file;
	const char *systemd_socket;
	struct health_http *http;
	GThread *thread;
	int stop_fd;
	bool file_has_failed;

	GMutex lock;
	struct health latest;
};

static bool write_file(const char *path, const struct health *health, GError **error)
{
	g_autofree char *metrics = health_metrics(health, now_ns());
	g_autoptr(GError) why = NULL;
	return g_file_set_contents_full(path, metrics, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0644,
					&why) ||
	       fail(error, "cannot write %s: %s; choose another with --health-file", path,
		    why->message);
}

/* The protocol is that of sd_notify(3). */
static void tell_systemd(const char *name, const struct health *health)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t length = g_strlcpy(address.sun_path, name, sizeof(address.sun_path));
	if (length >= sizeof(address.sun_path))
		return;
	if (name[0] == '@')
		address.sun_path[0] = '\0';
	const char *trouble = health_trouble(health, now_ns());
	g_autofree char *summary = health_summary(health);
	g_autofree char *message = g_strdup_printf(
		"%sSTATUS=%s", trouble ? "" : "READY=1\nWATCHDOG=1\n", trouble ? trouble : summary);
	SCOPED_FD int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	sendto(fd, message, strlen(message), MSG_DONTWAIT | MSG_NOSIGNAL,
	       (struct sockaddr *)&address,
	       (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length));
}

static void report(struct health_outlets *outlets, const struct health *health)
{
	if (outlets->systemd_socket)
		tell_systemd(outlets->systemd_socket, health);
	g_autoptr(GError) error = NULL;
	if (outlets->file && !write_file(outlets->file, health, &error) &&
	    !outlets->file_has_failed)
		say("%s", error->message);
	outlets->file_has_failed = error != NULL;
}

static void *run(void *data)
{
	struct health_outlets *outlets = data;
	struct pollfd watched[] = { { outlets->stop_fd, POLLIN, 0 },
				    { outlets->http ? health_http_fd(outlets->http) : -1, POLLIN,
				      0 } };
	for (int64_t report_ns = 0; !watched[0].revents;) {
		g_mutex_lock(&outlets->lock);
		struct health health = outlets->latest;
		g_mutex_unlock(&outlets->lock);
		if (watched[1].revents)
			health_http_serve(outlets->http, &health);
		if (now_ns() >= report_ns) {
			report(outlets, &health);
			report_ns = now_ns() + REPORT_PAUSE_NS;
		}
		poll(watched, G_N_ELEMENTS(watched),
		     (int)(MAX(report_ns - now_ns(), 0) / NS_PER_MS) + 1);
	}
	return NULL;
}

/* The file is replaced, and in the end removed. That must never befall a device, or a user's file.
 */
static bool check_file(const char *path, GError **error)
{
	g_autofree char *text = NULL;
	if (g_file_test(path, G_FILE_TEST_EXISTS) &&
	    !(g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
	      g_file_get_contents(path, &text, NULL, NULL) &&
	      (!text[0] || g_str_has_prefix(text, "# HELP scalene_agent_"))))
		return fail(error,
			    "%s exists, and is not an agent's health file; choose another with "
			    "--health-file",
			    path);
	return write_file(path, &(struct health){ .taken_ns = now_ns() }, error);
}

struct health_outlets *health_outlets_create(const struct agent_options *options, GError **error)
{
	struct health_http *http = NULL;
	if ((options->listen && !(http = health_http_create(options->listen, error))) ||
	    (options->health_file && !check_file(options->health_file, error))) {
		health_http_destroy(http);
		return NULL;
	}
	struct health_outlets *outlets = g_new0(struct health_outlets, 1);
	outlets->file = options->health_file;
	outlets->systemd_socket = getenv("NOTIFY_SOCKET");
	outlets->http = http;
	outlets->stop_fd = eventfd(0, EFD_CLOEXEC);
	g_mutex_init(&outlets->lock);
	return outlets;
}

void health_outlets_destroy(struct health_outlets *outlets)
{
	if (!outlets)
		return;
	eventfd_write(outlets->stop_fd, 1);
	if (outlets->thread)
		g_thread_join(outlets->thread);
	if (outlets->file)
		unlink(outlets->file);
	health_http_destroy(outlets->http);
	close_fd(&outlets->stop_fd);
	g_mutex_clear(&outlets->lock);
	g_free(outlets);
}

void health_outlets_update(struct health_outlets *outlets, const struct health *health)
{
	g_mutex_lock(&outlets->lock);
	outlets->latest = *health;
	g_mutex_unlock(&outlets->lock);
	if (!outlets->thread && (outlets->http || outlets->file || outlets->systemd_socket))
		outlets->thread = g_thread_new("health", run, outlets);
}
