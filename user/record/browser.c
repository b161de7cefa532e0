#include "record/browser.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target/identity.h"

/* An opener fails at once or not at all, whereas a browser stays until it is closed. */
#define PATIENCE_NS (1500 * NS_PER_MS)
#define POLL_MICROSECONDS 10000

static void prepare_child(void *user)
{
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGXFSZ, SIG_DFL);
	if (user && !identity_become(user))
		_exit(EXIT_FAILURE);
}

static char **environment_for(const struct identity *user)
{
	char **environment = g_get_environ();
	if (user && user->name) {
		environment = g_environ_setenv(environment, "USER", user->name, TRUE);
		environment = g_environ_setenv(environment, "LOGNAME", user->name, TRUE);
		environment = g_environ_setenv(environment, "HOME", user->home, TRUE);
	}
	return environment;
}

/* $BROWSER is a list of commands with colons between them, in which %s may stand for the page. */
static char **opener_command(const char *page, GError **error)
{
	const char *chosen = getenv("BROWSER");
	g_autofree char *first = chosen && chosen[0] ? g_strndup(chosen, strcspn(chosen, ":"))
						     : g_strdup("xdg-open");
	g_autoptr(GString) line = g_string_new(first);
	g_autofree char *quoted = g_shell_quote(page);
	g_string_replace(line, "'%s'", "%s", 0);
	g_string_replace(line, "\"%s\"", "%s", 0);
	if (!g_string_replace(line, "%s", quoted, 0))
		g_string_append_printf(line, " %s", quoted);
	char **command = NULL;
	g_shell_parse_argv(line->str, NULL, &command, error);
	return command;
}

static bool run_opener(const char *page, struct identity *user, GError **error)
{
	g_auto(GStrv) command = opener_command(page, error);
	g_auto(GStrv) environment = environment_for(user);
	GPid pid = 0;
	if (!command ||
	    !g_spawn_async(NULL, command, environment,
			   G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
				   G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL,
			   prepare_child, user, &pid, error))
		return false;
	int status = 0;
	for (int64_t end_ns = now_ns() + PATIENCE_NS;
	     waitpid(pid, &status, WNOHANG) == 0 && now_ns() < end_ns;)
		g_usleep(POLL_MICROSECONDS);
	return status == 0 || fail(error, "%s failed", command[0]);
}

bool browser_show(const char *path)
{
	if (!path)
		return true;
	g_autofree char *page = g_canonicalize_filename(path, NULL);
	g_autoptr(GError) error = NULL;
	/* Even with --as-root, a browser is nothing to run as root. */
	struct identity *user = NULL;
	bool opened = identity_of_sudo_user(&user, &error) && run_opener(page, user, &error);
	identity_destroy(user);
	if (!opened)
		say("cannot start a browser: %s; open %s yourself, or name a browser in BROWSER",
		    error->message, page);
	return opened;
}
