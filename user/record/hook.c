#include "record/hook.h"

#include <errno.h>
#include <stdlib.h>

#include "recording/scope.h"

extern const struct embedded_file hook_files[];

struct launch_directory *hook_install(void)
{
	static const struct directory_kind kind = { HOOK_DIRECTORY_PREFIX, hook_files, false };
	struct launch_directory *hook = launch_directory_create(&kind);
	if (!hook) {
		say("cannot provide @profile and scalene_profiler: %s; set TMPDIR to a writable "
		    "directory",
		    g_strerror(errno));
		return NULL;
	}
	const char *before = getenv("PYTHONPATH");
	g_autofree char *search_path = g_strjoin(":", launch_directory_path(hook),
						 before && before[0] ? before : NULL, NULL);
	setenv("PYTHONPATH", search_path, 1);
	return hook;
}
