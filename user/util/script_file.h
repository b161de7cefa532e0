/* A file that is named on a command line, and may be a script. */
#ifndef SCALENE_UTIL_SCRIPT_FILE_H
#define SCALENE_UTIL_SCRIPT_FILE_H

#include "util/util.h"

/* The text of a regular file, or NULL if it is none, is unreadable or is larger. */
GString *script_file_read(const char *path, size_t limit);
/* Whether a file with this text is Python source, as far as its first line shows. */
bool script_file_is_python(const GString *text);

#endif
