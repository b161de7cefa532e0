/* Turns the bytes of a Python file into lines, numbered as the interpreter numbers them. */
#ifndef SCALENE_PROFILE_SOURCE_TEXT_H
#define SCALENE_PROFILE_SOURCE_TEXT_H

#include "util/util.h"

/* Appends at most MAX_SOURCE_LINES strings of valid UTF-8, each ending in "\n". */
void source_text_split(const GString *bytes, GPtrArray *lines);

#endif
