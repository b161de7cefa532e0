/* Scalene's way to name a program: a script or a module, with the interpreter left to us. */
#ifndef SCALENE_CLI_SCRIPT_H
#define SCALENE_CLI_SCRIPT_H

#include "cli/options.h"

/* Whether the word is -m or something that Python can run. */
bool script_starts_at(const char *word);
/* Puts the interpreter before options->scalene.script, and makes that the command. */
bool script_settle(struct options *options, GError **error);

/* The text of a regular file, or NULL if it is none, is unreadable or is larger. */
GString *script_read(const char *path, size_t limit);
/* Whether a file with this text is Python source, as far as its first line shows. */
bool script_text_is_python(const GString *text);
/* The first executable of that name in `search_path`, a list like PATH; or NULL. */
char *script_find_program(const char *name, const char *search_path);

#endif
