/* Turns the bytes of a Python file into lines, numbered as the interpreter numbers them. */
#ifndef SCALENE_RECORDING_SOURCE_TEXT_H
#define SCALENE_RECORDING_SOURCE_TEXT_H

#include "util/util.h"

/*
 * Appends at most MAX_SOURCE_LINES strings of valid UTF-8, each ending in "\n". Returns false if
 * some bytes could not be decoded, and were replaced.
 */
bool source_text_split(const GString *bytes, GPtrArray *lines);

/*
 * Whether a code object of this name could begin on that line or, with no name, whether the line
 * could run. In doubt it says yes.
 */
bool source_text_fits(const GPtrArray *lines, const char *name, uint32_t line);

#endif
