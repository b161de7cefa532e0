/* The parts of a profile's JSON, for its writers and for the page. */
#ifndef SCALENE_PROFILE_JSON_PARTS_H
#define SCALENE_PROFILE_JSON_PARTS_H

#include "profile/json_stream.h"
#include "profile/profile.h"

/* The values of "scalene_bpf" and of "files". */
void write_our_object(const struct profile *profile, FILE *out);
void write_files_object(const struct profile *profile, FILE *out);

/* The members, each after a comma, with which every line that has no figures ends. */
char *quiet_line_members(void);

/* Adds all the figures to the object, and returns it. */
json_t *with_figures(json_t *object, const struct figures *figures);
/* Writes those that are not zero, as members with commas between. `before` goes before the first.
 */
void put_figures(FILE *out, const char *before, const struct figures *figures);
json_t *point_json(int64_t time_ns, double mb);
/* `points` may be NULL. */
json_t *points_json(const GArray *points);
json_t *native_leaves_json(const GArray *leaves);

static inline double ratio(double part, double whole)
{
	return whole > 0 ? part / whole : 0;
}

#endif
