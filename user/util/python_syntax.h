/* All that we know of Python's syntax: strings, comments, brackets and headers. Any text will do.
 */
#ifndef SCALENE_UTIL_PYTHON_SYNTAX_H
#define SCALENE_UTIL_PYTHON_SYNTAX_H

#include "util/util.h"

/* What is still open at the end of a line. Start it at zero. */
struct python_scanner {
	const char *quote; /* what will end the string, or NULL */
	unsigned brackets;
	bool backslash;
};

/* Reads the next line, and returns its length up to any comment. */
size_t python_scan_line(struct python_scanner *scanner, const char *line);
bool python_statement_is_open(const struct python_scanner *scanner);
/* Returns a whole source text without its strings and comments. */
char *python_bare_code(const char *text);

size_t python_indentation(const char *line);

enum python_header {
	HEADER_NONE,
	HEADER_LOOP,
	HEADER_ELSE,
	HEADER_FUNCTION,
	HEADER_CLASS,
	HEADER_TYPE_ALIAS,
};

/* What a line begins. Unless `rest` is NULL, it is set to what follows the keyword. */
enum python_header python_header(const char *line, const char **rest);

#endif
