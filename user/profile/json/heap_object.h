/* The "heap" object of a profile, which the page gets too. */
#ifndef SCALENE_PROFILE_JSON_HEAP_OBJECT_H
#define SCALENE_PROFILE_JSON_HEAP_OBJECT_H

#include "profile/json/reader.h"

json_t *heap_json(const struct heap *heap);
struct heap *read_heap(struct reader *reader, const json_t *object);

#endif
