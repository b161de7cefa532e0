#include "record/preloading.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "preload/protocol.h"
#include "record/launch_directory.h"
#include "util/packets.h"

extern const struct embedded_file preload_files[];

struct preloading {
	struct launch_directory *directory;
	char *library, *socket;
	int listener;
};

struct preloading *preloading_create(GError **error)
{
	static const struct directory_kind kind = { PRELOAD_DIRECTORY_PREFIX, preload_files, true };
	struct preloading *preloading = g_new0(struct preloading, 1);
	preloading->listener = -1;
	preloading->directory = launch_directory_create(&kind);
	if (preloading->directory) {
		const char *path = launch_directory_path(preloading->directory);
		preloading->library = g_build_filename(path, PRELOAD_LIBRARY_NAME, NULL);
		preloading->socket = g_build_filename(path, PRELOAD_SOCKET_NAME, NULL);
		preloading->listener = packets_listen(packets_socket(), preloading->socket);
	}
	/* The capture heeds only the processes that it follows. */
	if (preloading->listener >= 0 && chmod(preloading->socket, 0666) == 0)
		return preloading;
	fail(error,
	     "it has no place (%s); set TMPDIR to a short path that is writable and not noexec",
	     g_strerror(errno));
	preloading_destroy(preloading);
	return NULL;
}

const char *preloading_library(const struct preloading *preloading)
{
	return preloading->library;
}

int preloading_listener(const struct preloading *preloading)
{
	return preloading->listener;
}

void preloading_withdraw(struct preloading *preloading)
{
	if (preloading->socket)
		unlink(preloading->socket);
}

void preloading_destroy(struct preloading *preloading)
{
	if (!preloading)
		return;
	preloading_withdraw(preloading);
	close_fd(&preloading->listener);
	launch_directory_remove(preloading->directory);
	g_free(preloading->library);
	g_free(preloading->socket);
	g_free(preloading);
}
