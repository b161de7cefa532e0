#include "cli/hook.h"

struct hook *hook_install(const struct options *options)
{
	return NULL;
}

void hook_remove(struct hook **hook)
{
}
