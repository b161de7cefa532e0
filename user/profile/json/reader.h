/*
 * Takes checked values out of an untrusted profile. The first fault is kept and reading goes on
 * with zeros, so that no caller has to check.
 */
#ifndef SCALENE_PROFILE_JSON_READER_H
#define SCALENE_PROFILE_JSON_READER_H

#include "profile/json/input.h"
#include "profile/profile.h"

struct reader {
	struct input *input;
	struct profile *profile;
	const char *faulty_field;
};

void reader_require(struct reader *reader, bool holds, const char *field);

/* A member that may be too long to parse at once. It has one of the two functions. */
struct long_member {
	const char *key;
	void (*take_element)(struct reader *reader, json_t *element); /* of an array */
	void (*read_value)(struct reader *reader);                    /* from reader->input */
};

/*
 * Reads the value of this member into `object`. If it is one of `members`, which end with a zeroed
 * one, it goes to that one's function instead, and `object` gets an empty array.
 */
void read_member(struct reader *reader, const struct long_member *members, const char *key,
		 json_t *object);
/* Does that with each member of the input's next value. Returns the object, or what else it is. */
json_t *read_object(struct reader *reader, const struct long_member *members);

/* These take NULL or a value of any type. */
json_t *field_of_type(struct reader *reader, const json_t *object, const char *key, json_type type);
double checked_number(struct reader *reader, const json_t *value, const char *field);
uint32_t checked_index(struct reader *reader, const json_t *value, const char *field);
double field_number(struct reader *reader, const json_t *object, const char *key);
uint32_t field_index(struct reader *reader, const json_t *object, const char *key);
bool field_flag(const json_t *object, const char *key);
char *field_string(struct reader *reader, const json_t *object, const char *key);
char *field_optional_string(const json_t *object, const char *key);
void field_strings(struct reader *reader, const json_t *object, const char *key,
		   GPtrArray *strings);
/* Appends struct point. */
void field_points(struct reader *reader, const json_t *object, const char *key, GArray *points);
/* The uint32_t indexes in "frames". They are not checked against the profile's frames. */
GArray *field_frames(struct reader *reader, const json_t *object);
/* Returns whether any is above zero. */
bool field_figures(struct reader *reader, json_t *object, struct figures *figures);

#endif
