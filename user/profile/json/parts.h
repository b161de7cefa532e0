/* The pieces of JSON that our own object, Scalene's members and the page have in common. */
#ifndef SCALENE_PROFILE_JSON_PARTS_H
#define SCALENE_PROFILE_JSON_PARTS_H

#include "profile/json/stream.h"
#include "profile/profile.h"

/* Adds all the figures to the object, and returns it. */
json_t *with_figures(json_t *object, const struct figures *figures);
/* Writes those that are not zero, as members with commas between. `before` precedes the first. */
void put_figures(FILE *out, const char *before, const struct figures *figures);
json_t *point_json(int64_t time_ns, double mb);
/* `points` may be NULL. */
json_t *points_json(const GArray *points);
/* Writes `before` and then an array of the points' sizes. */
void put_sizes(FILE *out, const char *before, const GArray *points);
json_t *native_leaves_json(const GArray *leaves);
/* An object from line numbers to the leaks there. */
json_t *file_leaks_json(const struct profile *profile, const struct source_file *file);
/* The fields of Scalene's top level that are read back. */
json_t *header_json(const struct profile *profile);

static inline double ratio(double part, double whole)
{
	return whole > 0 ? part / whole : 0;
}

#endif
