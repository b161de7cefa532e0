/* Asks the kernel which pages a process has in RAM, and how much of each is its own. */
#ifndef SCALENE_HEAP_PAGE_LIST_H
#define SCALENE_HEAP_PAGE_LIST_H

#include <sys/types.h>

#include "heap/budget.h"
#include "heap/pages.h"

struct page_list_request {
	pid_t pid;
	int page_map_fd;
	bool proportional; /* a page that several processes map counts in part */
};

/* Adds them to `pages`. Returns how many bytes it has in swap, or -1 if the kernel does not say. */
int64_t page_list_take(struct page_list_request request, struct budget *budget,
		       struct pages *pages);

#endif
