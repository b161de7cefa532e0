/* Writes JSON a piece at a time, so that a large file is never in memory whole. */
#ifndef SCALENE_PROFILE_JSON_STREAM_H
#define SCALENE_PROFILE_JSON_STREAM_H

#include <jansson.h>
#include <stdio.h>

#include "util/util.h"

/* Writes `before` and then the value, which it takes over. No "<" is left to end a script element.
 */
void put_json(FILE *out, const char *before, json_t *value);
/* The same for an object, without its braces. */
void put_members(FILE *out, const char *before, json_t *object);
/* Returns what put_json() would write. */
char *json_text(json_t *value);
/* Writes `before` and then an array of uint32_t. */
void put_indexes(FILE *out, const char *before, const GArray *indexes);
/* Writes `before` and then a number, as figure_json() would, but several times as fast. */
void put_figure(FILE *out, const char *before, double value);
/* The same for a string of valid UTF-8, and for an array of them. */
void put_string(FILE *out, const char *before, const char *text);
void put_strings(FILE *out, const char *before, const GPtrArray *strings);
/* What goes before the element of an array at this index. */
const char *separator(guint index);

/* A number with at most six decimals. */
json_t *figure_json(double value);
void set_figure(json_t *object, const char *key, double value);
/* The strings from index `first` on. `strings` may be NULL. */
json_t *strings_json(const GPtrArray *strings, guint first);

#endif
