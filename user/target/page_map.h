/* Which pages a process has touched. Asking makes none of them resident. */
#ifndef SCALENE_TARGET_PAGE_MAP_H
#define SCALENE_TARGET_PAGE_MAP_H

#include "target/proc.h"

/*
 * The bytes of the span in whole pages that are neither in RAM nor in swap, or -1. Pages that are
 * not mapped at all count too. It takes about 1 ms a gigabyte, or 5 ms if they are resident.
 */
int64_t page_map_absent_bytes(pid_t pid, struct span span);

enum page_state {
	PAGE_ABSENT, /* or in swap */
	PAGE_OF_FILE,
	PAGE_OWN,
	PAGE_SHARED, /* with another process since a fork; or the page of zeros */
};
/* Reads the states of pages from a descriptor of /proc/PID/pagemap. */
bool page_map_read(int fd, uint64_t address, size_t count, uint8_t *states);

/* How many page faults its threads have taken, or -1. */
int64_t page_faults_of(pid_t pid);

#endif
