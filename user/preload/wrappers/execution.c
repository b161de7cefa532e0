/*
 * Hands the library on to new interpreters, since it is no longer in the environment. These may run
 * in the child of a vfork(), so they use only the stack.
 */
#include <errno.h>
#include <unistd.h>

#include "preload/base.h"
#include "preload/home.h"
#include "preload/programs.h"

struct call {
	const char *program;
	bool searches_path;
	char *const *arguments;
	spawner *spawn; /* NULL for an exec */
	pid_t *child;
	const posix_spawn_file_actions_t *actions;
	const posix_spawnattr_t *attributes;
};

static int run(const void *context, char *const *environment)
{
	const struct call *call = context;
	if (call->spawn)
		return call->spawn(call->child, call->program, call->actions, call->attributes,
				   call->arguments, environment);
	return (call->searches_path ? next.execvpe : next.execve)(call->program, call->arguments,
								  environment);
}

static int start(struct call call, char *const *environment)
{
	find_next();
	/* A spawn's actions may change the directory that a relative name starts from. */
	struct program program = { .name = call.program,
				   .searches_path = call.searches_path,
				   .must_be_absolute = call.actions != NULL };
	int given_errno = errno;
	bool is_handed_on =
		home_is_reachable() && program_takes(home_library(), program, environment);
	errno = given_errno;
	return is_handed_on ? program_run_with(home_library(), environment, run, &call)
			    : run(&call, environment);
}

EXPORTED int execve(const char *path, char *const arguments[], char *const environment[])
{
	return start((struct call){ .program = path, .arguments = arguments }, environment);
}

EXPORTED int execv(const char *path, char *const arguments[])
{
	return start((struct call){ .program = path, .arguments = arguments }, environ);
}

EXPORTED int execvpe(const char *name, char *const arguments[], char *const environment[])
{
	return start(
		(struct call){ .program = name, .searches_path = true, .arguments = arguments },
		environment);
}

EXPORTED int execvp(const char *name, char *const arguments[])
{
	return start(
		(struct call){ .program = name, .searches_path = true, .arguments = arguments },
		environ);
}

EXPORTED int posix_spawn(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,
			 const posix_spawnattr_t *attributes, char *const arguments[],
			 char *const environment[])
{
	find_next();
	return start((struct call){ path, false, arguments, next.posix_spawn, child, actions,
				    attributes },
		     environment);
}

EXPORTED int posix_spawnp(pid_t *child, const char *name, const posix_spawn_file_actions_t *actions,
			  const posix_spawnattr_t *attributes, char *const arguments[],
			  char *const environment[])
{
	find_next();
	return start((struct call){ name, true, arguments, next.posix_spawnp, child, actions,
				    attributes },
		     environment);
}
