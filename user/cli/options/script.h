/* Scalene's way to name a program: a script or a module, with the interpreter left to us. */
#ifndef SCALENE_CLI_OPTIONS_SCRIPT_H
#define SCALENE_CLI_OPTIONS_SCRIPT_H

#include "cli/options/options.h"

/* Whether the word is -m or something that Python can run. */
bool script_starts_at(const char *word);
/* Puts the interpreter before options->scalene.script, and makes that the command. */
bool script_settle(struct options *options, GError **error);

/* The first executable of that name in `search_path`, a list like PATH; or NULL. */
char *script_find_program(const char *name, const char *search_path);

#endif
