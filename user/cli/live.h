/* --live: the hottest lines of the last second, as top shows processes. */
#ifndef SCALENE_CLI_LIVE_H
#define SCALENE_CLI_LIVE_H

#include "capture/capture.h"

struct live;

/* Fails if there is no terminal. A `launched` program keeps the top of it for its own output. */
struct live *live_create(bool launched, GError **error);
/* Restores the terminal. It accepts NULL. */
void live_destroy(struct live *live);

/* Draws if a second has passed. */
void live_update(struct live *live, struct capture *capture, struct capture_progress progress);
/* Call live_take_keys() when this is readable. It returns false if the user has quit. */
int live_fd(const struct live *live);
bool live_take_keys(struct live *live);

#endif
