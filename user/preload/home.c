#include "preload/home.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "preload/programs.h"
#include "preload/protocol.h"

static char library[PRELOAD_PATH_BYTES];
static char parent[PRELOAD_PATH_BYTES]; /* of its directory */
static struct sockaddr_un address = { .sun_family = AF_UNIX };
static struct stat library_at_start, parent_at_start;
static long filters_at_start;

/* A program that has since given itself a seccomp filter could be killed for our system calls. */
static long seccomp_filters(void)
{
	static const char field[] = "\nSeccomp_filters:";
	char text[4096];
	int fd = open("/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -1;
	ssize_t size = read(fd, text, sizeof(text) - 1);
	close(fd);
	text[size > 0 ? size : 0] = '\0';
	const char *found = strstr(text, field);
	return found ? strtol(found + strlen(field), NULL, 10) : 0;
}

/* Ours is a second LD_PRELOAD, after the program's own. */
static bool leave_environment(void)
{
	for (size_t at = 0; environ && environ[at]; at++) {
		char *entry = environ[at];
		if (strncmp(entry, PRELOAD_VARIABLE, strlen(PRELOAD_VARIABLE)) != 0 ||
		    strncmp(entry + strlen(PRELOAD_VARIABLE), library, strlen(library)) != 0)
			continue;
		/* The end stays where it is: some runtimes look for the auxiliary vector there. */
		memmove(environ + 1, environ, at * sizeof(*environ));
		environ++;
		memset(entry, 0, strlen(entry)); /* for /proc/self/environ */
		return true;
	}
	return false;
}

bool home_start(void)
{
	Dl_info self;
	if (!dladdr(library, &self) || strlen(self.dli_fname) >= sizeof(library) ||
	    !strstr(self.dli_fname, "/" PRELOAD_DIRECTORY_PREFIX))
		return false;
	memcpy(library, self.dli_fname, strlen(self.dli_fname));
	snprintf(address.sun_path, sizeof(address.sun_path), "%.*s" PRELOAD_SOCKET_NAME,
		 (int)(strlen(library) - strlen(PRELOAD_LIBRARY_NAME)), library);
	memcpy(parent, library,
	       (size_t)(strstr(library, "/" PRELOAD_DIRECTORY_PREFIX) - library) + 1);
	stat(parent, &parent_at_start);
	filters_at_start = seccomp_filters();
	return leave_environment() && stat(library, &library_at_start) == 0;
}

const char *home_library(void)
{
	return library;
}

const struct sockaddr_un *home_socket(void)
{
	return &address;
}

bool home_has_new_filter(void)
{
	return seccomp_filters() != filters_at_start;
}

bool home_is_removed(void)
{
	struct stat now;
	return !home_has_new_filter() && stat(parent, &now) == 0 &&
	       now.st_dev == parent_at_start.st_dev && now.st_ino == parent_at_start.st_ino &&
	       stat(library, &now) != 0 && errno == ENOENT;
}

bool home_is_reachable(void)
{
	struct stat now;
	return library_at_start.st_ino && !home_has_new_filter() && stat(library, &now) == 0 &&
	       now.st_dev == library_at_start.st_dev && now.st_ino == library_at_start.st_ino &&
	       now.st_uid == library_at_start.st_uid && stat(address.sun_path, &now) == 0 &&
	       now.st_uid == library_at_start.st_uid;
}
