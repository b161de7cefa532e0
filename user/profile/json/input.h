/*
 * Steps through the outer objects and arrays of a JSON file, which may be gzipped, and has jansson
 * parse one of their values at a time. A tree of the whole would take ten times the file's size.
 * After a failure every object and array seems to end, so only input_close() needs checking.
 */
#ifndef SCALENE_PROFILE_JSON_INPUT_H
#define SCALENE_PROFILE_JSON_INPUT_H

#include <jansson.h>

#include "util/util.h"

/* Of what is read, after decompression. */
#define MAX_INPUT_GB 2
/* Of one value that jansson parses, such as a run. A line of source may have half as much. */
#define MAX_VALUE_MB 128
/* Of such values. */
#define MAX_VALUES 20000000

struct input;

/* Never returns NULL: a file that cannot be opened is an input that has failed. */
struct input *input_open(const char *path);
/* Returns false, with the first failure, if there was any. */
bool input_close(struct input *input, GError **error);

/* Each steps into the next value if it is of that type. Otherwise the value is still to be read. */
bool input_enter_object(struct input *input);
bool input_enter_array(struct input *input);
/* Returns the key of the next member, as a JSON string, or steps out and returns NULL. */
json_t *input_next_key(struct input *input);
/* Returns whether the array has another element, and steps out if not. */
bool input_next_element(struct input *input);
/* Returns NULL after a failure. */
json_t *input_value(struct input *input);

/* Fails at once if the file is too large to be read to its end. */
void input_check_size(struct input *input);
/* Fails unless only white space is left. */
void input_check_end(struct input *input);

#endif
