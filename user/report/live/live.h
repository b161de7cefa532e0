/* --live: the hottest lines of the last second, as top shows processes. */
#ifndef SCALENE_REPORT_LIVE_LIVE_H
#define SCALENE_REPORT_LIVE_LIVE_H

#include "profile/profile.h"
#include "profile/progress.h"

struct live;

/* Fails if there is no terminal. A `launched` program keeps the top of it for its own output. */
struct live *live_create(bool launched, GError **error);
/* Restores the terminal. It accepts NULL. */
void live_destroy(struct live *live);

/* Whether a second has passed since it was last given lines. */
bool live_is_due(const struct live *live, struct live_progress progress);
/* `lines` is an array of struct live_line when that is so, and otherwise NULL. */
void live_update(struct live *live, const GArray *lines, struct live_progress progress);
/* Call live_take_keys() when this is readable. It returns false if the user has quit. */
int live_fd(const struct live *live);
bool live_take_keys(struct live *live);

#endif
