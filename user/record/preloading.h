/* Puts the preloaded library where a launched program can load it, and listens beside it. */
#ifndef SCALENE_RECORD_PRELOADING_H
#define SCALENE_RECORD_PRELOADING_H

#include "util/util.h"

struct preloading;

struct preloading *preloading_create(GError **error);
const char *preloading_library(const struct preloading *preloading);
int preloading_listener(const struct preloading *preloading);
/* New programs go without the library from now on. One that is starting must still find it. */
void preloading_withdraw(struct preloading *preloading);
/* Accepts NULL. */
void preloading_destroy(struct preloading *preloading);

#endif
