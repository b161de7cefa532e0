/* Which code is the user's own. A sample goes to the innermost frame that is. */
#ifndef SCALENE_PROFILE_SCOPE_H
#define SCALENE_PROFILE_SCOPE_H

#include "util/util.h"

/* The name of the launch hook's temporary directory begins with this. */
#define HOOK_DIRECTORY_PREFIX "scalene-bpf-hook-"

/* A pattern is part of a path, optionally followed by ":function". The arrays may be NULL. */
struct scope {
	char *program_path; /* absolute, or NULL */
	bool everything;
	GPtrArray *only;
	GPtrArray *exclude;
	GPtrArray *chosen; /* by scope_choose(); whoever made the scope frees it */
};

enum standing {
	IN_SCOPE,
	LIBRARY,  /* shown only if the scope has to be widened */
	FILELESS, /* such as "<string>": as LIBRARY, but only for want of any other frame */
	EXCLUDED,
};

/* `launchers` is the directory of the interpreter, where packages install their commands. */
enum standing scope_judge(const struct scope *scope, const char *path, const char *function,
			  const char *launchers);

/*
 * Narrows the scope to the functions named this way, wherever they are installed. The name is
 * "FILE:FUNCTION", with the whole path and the code object's name, qualified from 3.11. Repeats are
 * ignored.
 */
void scope_choose(struct scope *scope, const char *name);

/* Whether the user chose the code to show, so that widening would overrule them. */
bool scope_is_chosen(const struct scope *scope);

#endif
