/* Looks through a command's Python source, without running any, for what needs the hook. */
#ifndef SCALENE_RECORD_HOOK_SEARCH_H
#define SCALENE_RECORD_HOOK_SEARCH_H

#include "util/util.h"

/* It reads the script or module, and the modules beside it that those import. */
bool hook_is_needed(char **command);

#endif
