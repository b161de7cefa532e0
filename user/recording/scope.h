/* Which code is the user's own. A sample goes to the innermost frame that is. */
#ifndef SCALENE_RECORDING_SCOPE_H
#define SCALENE_RECORDING_SCOPE_H

#include "profile/profile.h"

/* The name of the launch hook's temporary directory begins with this. */
#define HOOK_DIRECTORY_PREFIX "scalene-bpf-hook-"

/* A pattern is part of a path, optionally followed by ":function". The arrays may be NULL. */
struct scope {
	char *program_path;  /* absolute, or NULL */
	char *program_alias; /* the same through links, which Python keeps in its names; or NULL */
	bool everything;
	GPtrArray *only;
	GPtrArray *exclude;
	GPtrArray *chosen; /* by scope_choose(); whoever made the scope frees it */
	const struct installed_program *installed; /* for scope_fit(); or NULL */
};

/* A stack goes to the innermost of its frames that stand best. */
enum standing {
	IN_SCOPE,
	INSTALLED_PROGRAM, /* in scope too, but code that it runs for the user comes first */
	LIBRARY,           /* shown only if the scope has to be widened */
	FILELESS, /* such as "<string>": as LIBRARY, but only for want of any other frame */
	EXCLUDED,
};

/* `launchers` is the directory of the interpreter, where packages install their commands. */
enum standing scope_judge(const struct scope *scope, const char *path, const char *function,
			  const char *launchers);
/* The same for a file that has a second name, with its links followed. Either may match. */
enum standing scope_judge_linked(const struct scope *scope, const char *path, const char *real_path,
				 const char *function, const char *launchers);

/* The standing of a file that `scope` has judged, given what is known of the program. */
enum standing scope_fit(const struct scope *scope, const struct installed_program *program,
			const char *path, enum standing standing);

static inline bool standing_is_in_scope(enum standing standing)
{
	return standing <= INSTALLED_PROGRAM;
}

/*
 * Narrows the scope to the functions named this way, wherever they are installed. The name is
 * "FILE:FUNCTION", with the whole path and the code object's name, qualified from 3.11. Repeats are
 * ignored.
 */
void scope_choose(struct scope *scope, const char *name);

/* The time in stacks that have Python frames. */
struct scope_shares {
	double inside_sec, beyond_sec;
};
/* Returns whether to charge libraries for want of other lines. A note says so, or warns. */
bool scope_widens(const struct scope *scope, struct scope_shares shares, struct profile *profile);
/* For a profile that is charged again. */
void scope_remove_notes(struct profile *profile);

#define MARKED_NOTE "Only the functions marked with @profile are in scope."

#endif
