/* --open: shows the page in the user's browser. */
#ifndef SCALENE_RECORD_BROWSER_H
#define SCALENE_RECORD_BROWSER_H

#include "util/util.h"

/* Says what failed, and returns whether it opened. With no path there is nothing to do. */
bool browser_show(const char *path);

#endif
