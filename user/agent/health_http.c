#include "agent/health_http.h"

#include <errno.h>
#include <netdb.h>
#include <sys/epoll.h>
#include <sys/socket.h>

/* A client that connects and says nothing loses its place to a later one. */
#define MAX_CLIENTS 16
#define MAX_REQUEST_BYTES 8192
/* So that a flood of requests cannot take a CPU at our high priority. */
#define PAUSE_US 2000

struct client {
	int fd; /* -1 for a free place */
	size_t length;
	char request[MAX_REQUEST_BYTES + 1];
};

struct health_http {
	int listener, epoll_fd;
	struct client clients[MAX_CLIENTS];
	unsigned next_client;
};

static struct addrinfo *resolve(const char *address)
{
	g_autofree char *copy = g_strdup(address);
	char *colon = strrchr(copy, ':');
	const char *port = colon ? colon + 1 : copy;
	const char *host = !colon ? "127.0.0.1" : colon == copy ? "0.0.0.0" : copy;
	if (colon)
		*colon = '\0';
	if (colon && copy[0] == '[' && colon[-1] == ']') {
		host++;
		colon[-1] = '\0';
	}
	struct addrinfo wanted = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
				   .ai_socktype = SOCK_STREAM };
	struct addrinfo *found = NULL;
	return g_ascii_string_to_unsigned(port, 10, 0, UINT16_MAX, NULL, NULL) &&
			       getaddrinfo(strcmp(host, "localhost") == 0 ? "127.0.0.1" : host,
					   port, &wanted, &found) == 0
		       ? found
		       : NULL;
}

static void announce(int listener)
{
	struct sockaddr_storage own = { 0 };
	socklen_t size = sizeof(own);
	char port[NI_MAXSERV];
	if (getsockname(listener, (struct sockaddr *)&own, &size) == 0 &&
	    getnameinfo((struct sockaddr *)&own, size, NULL, 0, port, sizeof(port),
			NI_NUMERICSERV) == 0)
		say("serving /healthz and /metrics on port %s", port);
}

static int listen_at(const char *address, GError **error)
{
	struct addrinfo *place = resolve(address);
	if (!place) {
		fail(error,
		     "--listen expects a port, or a numeric address and a port, such as 9464, "
		     ":9464 or [::1]:9464; not \"%s\"",
		     address);
		return -1;
	}
	int fd = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) != 0 ||
	    bind(fd, place->ai_addr, place->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0) {
		fail(error, "cannot listen on %s: %s; choose another with --listen", address,
		     g_strerror(errno));
		close_fd(&fd);
	}
	freeaddrinfo(place);
	return fd;
}

static void watch(const struct health_http *http, int fd, struct client *client)
{
	epoll_ctl(http->epoll_fd, EPOLL_CTL_ADD, fd,
		  &(struct epoll_event){ EPOLLIN, { .ptr = client } });
}

/* A helper that has just been forked may have a copy, which would keep it watched and open. */
static void hang_up(const struct health_http *http, struct client *client)
{
	if (client->fd < 0)
		return;
	epoll_ctl(http->epoll_fd, EPOLL_CTL_DEL, client->fd, NULL);
	shutdown(client->fd, SHUT_WR);
	close_fd(&client->fd);
}

struct health_http *health_http_create(const char *address, GError **error)
{
	int listener = listen_at(address, error);
	if (listener < 0)
		return NULL;
	struct health_http *http = g_new0(struct health_http, 1);
	http->listener = listener;
	http->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	for (int i = 0; i < MAX_CLIENTS; i++)
		http->clients[i].fd = -1;
	watch(http, listener, NULL);
	announce(listener);
	return http;
}

void health_http_destroy(struct health_http *http)
{
	if (!http)
		return;
	for (int i = 0; i < MAX_CLIENTS; i++)
		hang_up(http, &http->clients[i]);
	close_fd(&http->listener);
	close_fd(&http->epoll_fd);
	g_free(http);
}

int health_http_fd(const struct health_http *http)
{
	return http->epoll_fd;
}

/* It fits in a new socket's buffer. */
static void reply(const struct client *client, const char *status, const char *body)
{
	g_autofree char *text = g_strdup_printf(
		"HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
		"Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
		status, strlen(body), g_str_has_prefix(client->request, "HEAD ") ? "" : body);
	send(client->fd, text, strlen(text), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static bool asks_for(const char *request, const char *path)
{
	const char *target = strchr(request, ' ') + 1;
	return g_str_has_prefix(target, path) && strchr(" ?", target[strlen(path)]);
}

static void answer(const struct client *client, const struct health *health)
{
	const char *request = client->request;
	if (!g_str_has_prefix(request, "GET ") && !g_str_has_prefix(request, "HEAD ")) {
		reply(client, "501 Not Implemented", "use GET\n");
	} else if (asks_for(request, "/metrics")) {
		g_autofree char *metrics = health_metrics(health, now_ns());
		reply(client, "200 OK", metrics);
	} else if (asks_for(request, "/healthz")) {
		const char *trouble = health_trouble(health, now_ns());
		g_autofree char *line = g_strconcat(trouble ? trouble : "ok", "\n", NULL);
		reply(client, trouble ? "503 Service Unavailable" : "200 OK", line);
	} else {
		reply(client, "404 Not Found", "try /healthz or /metrics\n");
	}
}

static void hear(struct health_http *http, struct client *client, const struct health *health)
{
	ssize_t got = recv(client->fd, client->request + client->length,
			   MAX_REQUEST_BYTES - client->length, MSG_DONTWAIT);
	if (got < 0 && errno == EAGAIN)
		return;
	client->length += (size_t)MAX(got, 0);
	client->request[client->length] = '\0';
	bool is_whole = strstr(client->request, "\r\n\r\n") || strstr(client->request, "\n\n");
	if (is_whole)
		answer(client, health);
	if (is_whole || got <= 0 || client->length == MAX_REQUEST_BYTES)
		hang_up(http, client);
}

static void welcome(struct health_http *http)
{
	struct client *client = &http->clients[http->next_client++ % MAX_CLIENTS];
	hang_up(http, client);
	client->fd = accept4(http->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	client->length = 0;
	if (client->fd >= 0)
		watch(http, client->fd, client);
}

void health_http_serve(struct health_http *http, const struct health *health)
{
	struct epoll_event ready;
	if (epoll_wait(http->epoll_fd, &ready, 1, 0) != 1)
		return;
	if (ready.data.ptr)
		hear(http, ready.data.ptr, health);
	else
		welcome(http);
	g_usleep(PAUSE_US);
}
