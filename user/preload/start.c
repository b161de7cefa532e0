/* Starts the library. In a process with no interpreter that it knows, it only hands itself on. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "preload/home.h"
#include "preload/programs.h"
#include "preload/reports.h"

/* An allocator in the program itself comes before ours. An address would not tell: it may be a
 * stub's. */
static bool sees_malloc(void)
{
	void *(*first_realloc)(void *, size_t) = dlsym(RTLD_DEFAULT, "realloc");
	unsigned releases = reports_releases;
	free(first_realloc(NULL, 1));
	return reports_releases != releases;
}

/* An allocator that lacks this function would have glibc's misread its blocks. */
static bool can_ask_sizes(void)
{
	return module_has(module_around((uintptr_t)next.malloc),
			  (uintptr_t)next.malloc_usable_size);
}

__attribute__((constructor)) static void start(void)
{
	int given_errno = errno;
	find_next();
	programs_start();
	bool is_launched = home_start();
	if (sees_malloc() && can_ask_sizes())
		reports_start(is_launched);
	errno = given_errno;
}
