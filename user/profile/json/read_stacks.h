/* Reads a profile's processes, threads, frames, operations and stacks, one element at a time. */
#ifndef SCALENE_PROFILE_JSON_READ_STACKS_H
#define SCALENE_PROFILE_JSON_READ_STACKS_H

#include "profile/json/reader.h"

void take_process(struct reader *reader, json_t *object);
void take_thread(struct reader *reader, json_t *object);
void take_frame(struct reader *reader, json_t *object);
void take_operation(struct reader *reader, json_t *object);
void take_stack(struct reader *reader, json_t *object);

/* They and the leaks point to one another, and may come in any order. */
void check_indexes(struct reader *reader);

#endif
