#include "util/descriptors.h"

#include <fcntl.h>
#include <sys/resource.h>

#define RESERVED_DESCRIPTORS 32

static struct rlimit current_limit(void)
{
	struct rlimit limit = { 0 };
	getrlimit(RLIMIT_NOFILE, &limit);
	return limit;
}

void descriptors_raise_limit(void)
{
	struct rlimit limit = current_limit();
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

bool descriptors_are_short(void)
{
	SCOPED_FD int lowest_free = open("/", O_PATH | O_CLOEXEC);
	return lowest_free < 0 ||
	       (rlim_t)lowest_free + RESERVED_DESCRIPTORS > current_limit().rlim_cur;
}

char *descriptor_limit_remedy(void)
{
	return g_strdup_printf("the limit of %llu open files is too low; raise it with ulimit -n",
			       (unsigned long long)current_limit().rlim_cur);
}
