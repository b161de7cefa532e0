/* Files that scripts/embed.py has compiled into the program. */
#ifndef SCALENE_UTIL_EMBEDDED_H
#define SCALENE_UTIL_EMBEDDED_H

#include <stddef.h>

/* A table of these ends with one that has no name. */
struct embedded_file {
	const char *name; /* relative to the directory that was given to the script */
	const char *text; /* followed by a NUL */
	size_t size;
};

#endif
