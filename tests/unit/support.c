#include "support.h"

#include <criterion/criterion.h>
#include <sys/wait.h>

char **test_interpreters(void)
{
	const char *paths = g_getenv("SCALENE_BPF_PYTHONS");
	cr_assert(paths && paths[0], "set SCALENE_BPF_PYTHONS, or use scripts/test");
	return g_strsplit(paths, ":", -1);
}

struct script script_start(const char *python, const char *name)
{
	g_autofree char *path = g_build_filename(TESTS_DIRECTORY, "unit", name, NULL);
	char *command[] = { (char *)python, "-Xutf8", path, NULL };
	struct script script;
	int output_fd = -1;
	cr_assert(g_spawn_async_with_pipes(NULL, command, NULL, G_SPAWN_DO_NOT_REAP_CHILD, NULL,
					   NULL, &script.pid, &script.input_fd, &output_fd, NULL,
					   NULL));
	script.output = fdopen(output_fd, "r");
	return script;
}

char **script_read(struct script *script)
{
	g_autofree char *line = NULL;
	size_t capacity = 0;
	return getline(&line, &capacity, script->output) > 0 ? g_strsplit(g_strchomp(line), " ", -1)
							     : NULL;
}

void script_finish(struct script *script)
{
	int status = -1;
	close_fd(&script->input_fd);
	waitpid(script->pid, &status, 0);
	fclose(script->output);
	cr_assert_eq(status, 0);
}
