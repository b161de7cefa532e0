/* The JSON of stalls, and of how a process ended. */
#ifndef SCALENE_PROFILE_JSON_INCIDENTS_H
#define SCALENE_PROFILE_JSON_INCIDENTS_H

#include "profile/json/reader.h"

/* Writes the members "stalls" and "ending", each after a comma, if the profile has them. */
void write_incidents(const struct profile *profile, FILE *out);
/* Returns NULL if it did not end. */
json_t *termination_json(struct termination termination);

void take_stall(struct reader *reader, json_t *object);
/* Reads the member "ending" of `owner`, which may be absent. */
struct termination field_termination(struct reader *reader, const json_t *owner);

#endif
