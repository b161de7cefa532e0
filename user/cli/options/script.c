#include "cli/options/script.h"

#include <errno.h>
#include <unistd.h>

#include "cli/options/report_options.h"
#include "target/filesystem.h"
#include "target/proc.h"
#include "util/script_file.h"

bool script_starts_at(const char *word)
{
	if (word[0] == '-')
		return word[1] == 'm';
	g_autofree char *main_file = g_build_filename(word, "__main__.py", NULL);
	if (g_str_has_suffix(word, ".py") || g_file_test(main_file, G_FILE_TEST_IS_REGULAR))
		return true;
	/* A profile is a likely slip for "view PROFILE", and Python would run it. */
	if (g_str_has_suffix(word, ".json") || names_profile(word))
		return false;
	g_autoptr(GString) text = script_file_read(word, MAX_SOURCE_BYTES);
	return text && script_file_is_python(text);
}

char *script_find_program(const char *name, const char *search_path)
{
	g_auto(GStrv) directories = g_strsplit(search_path ? search_path : "", ":", -1);
	for (char **directory = directories; *directory; directory++) {
		g_autofree char *path =
			g_build_filename(**directory ? *directory : ".", name, NULL);
		if (g_file_test(path, G_FILE_TEST_IS_REGULAR) && access(path, X_OK) == 0)
			return g_steal_pointer(&path);
	}
	return NULL;
}

/* sudo drops VIRTUAL_ENV and replaces PATH, but its own process still has the user's. */
static char **environment_before_sudo(void)
{
	g_autofree char *parent = proc_read(getppid(), "comm");
	if (geteuid() != 0 || !getenv("SUDO_UID") || g_strcmp0(parent, "sudo\n") != 0)
		return NULL;
	return proc_read_strings(getppid(), "environ");
}

static char *choose_interpreter(const struct options *options)
{
	if (options->scalene.python)
		return g_strdup(options->scalene.python);
	/* Only a program that runs as that user may be chosen by their environment. */
	g_auto(GStrv) before_sudo = options->as_root ? NULL : environment_before_sudo();
	const char *virtualenv = getenv("VIRTUAL_ENV");
	if (!virtualenv)
		virtualenv = g_environ_getenv(before_sudo, "VIRTUAL_ENV");
	if (virtualenv && virtualenv[0]) {
		g_autofree char *path = g_build_filename(virtualenv, "bin", "python", NULL);
		if (access(path, X_OK) == 0)
			return g_steal_pointer(&path);
		say("VIRTUAL_ENV is set, but %s cannot be run; using python3", path);
	}
	char *path = script_find_program("python3", g_environ_getenv(before_sudo, "PATH"));
	return path ? path : g_strdup("python3");
}

bool script_settle(struct options *options, GError **error)
{
	GPtrArray *script = options->scalene.script;
	const char *first = script->pdata[0];
	if (strcmp(first, "-m") == 0 && (script->len == 1 || *(char *)script->pdata[1] == '-'))
		return fail(error, "-m needs a module, as in scalene-bpf -m pytest");
	if (first[0] != '-' && access(first, F_OK) != 0 && errno == ENOENT)
		return fail(error, "cannot run %s: %s; check the name", first, g_strerror(errno));
	g_autofree char *interpreter = choose_interpreter(options);
	g_ptr_array_insert(script, 0, g_string_chunk_insert(options->strings, interpreter));
	g_ptr_array_add(script, NULL);
	options->command = (char **)script->pdata;
	return true;
}
