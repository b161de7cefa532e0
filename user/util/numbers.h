/* Numbers as people type them. */
#ifndef SCALENE_UTIL_NUMBERS_H
#define SCALENE_UTIL_NUMBERS_H

#include "util/util.h"

/* Reads a plain decimal number, and returns the text after it; NULL if there is none. */
const char *parse_number(const char *text, double *number);
/* Reads a number of seconds, or one with a unit: us, ms, s, m or h. */
bool parse_seconds(const char *text, double *seconds);

#endif
