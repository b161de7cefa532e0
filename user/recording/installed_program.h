/* Tells from a command line which installed packages are the program, and not its libraries. */
#ifndef SCALENE_RECORDING_INSTALLED_PROGRAM_H
#define SCALENE_RECORDING_INSTALLED_PROGRAM_H

#include "profile/profile.h"

/* What an interpreter's command line runs. The strings point into it; one at most is set. */
struct entry_point {
	const char *script, *module;
	char **arguments; /* those that follow; never NULL */
};
struct entry_point entry_point_of(char **command);

/*
 * The package that a console script calls, if the text is one that an installer wrote; or NULL.
 */
char *console_script_package(const char *text);

/*
 * Adds what a command runs. `script` is the whole path of its script and `text` that file's; each
 * may be NULL. Returns whether any of it was new.
 */
bool installed_program_learn(struct installed_program *program, char **command, const char *script,
			     const char *text);

#endif
