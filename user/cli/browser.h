/* --open: shows the page in the user's browser. */
#ifndef SCALENE_CLI_BROWSER_H
#define SCALENE_CLI_BROWSER_H

#include "cli/outputs.h"

/* Opens the first .html file among those written. Says what failed, and returns whether it opened.
 */
bool browser_show(const struct outputs *outputs);

#endif
