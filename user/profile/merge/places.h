/* Where the sum keeps each thing that its inputs have in common. */
#ifndef SCALENE_PROFILE_MERGE_PLACES_H
#define SCALENE_PROFILE_MERGE_PLACES_H

#include "util/util.h"

struct places;

struct places *places_create(void);
void places_destroy(struct places *places);

/* Each takes over the key, which must be unlike those of other arrays. */
void places_set(struct places *places, char *key, guint index);
/* Returns the element with this key, after appending a zeroed one if there is none. */
void *places_element(struct places *places, GArray *array, char *key, guint *index);
/* `index` may be NULL, here and above. */
bool places_find(const struct places *places, const char *key, guint *index);

/* The sum may keep a file of the current input under another path, which must outlive this. */
void places_move_path(struct places *places, const char *path, const char *path_in_sum);
const char *places_path(const struct places *places, const char *path);
void places_forget_paths(struct places *places);

#endif
