/* What the kernel says that a process has in RAM. */
#ifndef SCALENE_TARGET_RESIDENCE_H
#define SCALENE_TARGET_RESIDENCE_H

#include "target/proc.h"

struct residence {
	int64_t anonymous_bytes;
	int64_t shared_bytes; /* of tmpfs, memfd and shared anonymous mappings */
};

/*
 * Returns false if it has no memory any more. With `proportional`, a page that several processes
 * map counts in part; the kernel then walks its page tables, and its mmap() calls wait meanwhile.
 */
bool residence_of(pid_t pid, bool proportional, struct residence *residence);

struct mapping_residence {
	struct span span;
	uint64_t inode;
	bool is_accessible, is_executable, is_shared, is_device;
	bool is_break, is_stack; /* [heap] and [stack] */
	int64_t resident_bytes, proportional_bytes, anonymous_bytes, swapped_bytes;
};

/* An array of those, which is empty on failure. The kernel walks the page tables for it. */
GArray *residence_by_mapping(pid_t pid);

/* As after vfork(). False also if the kernel cannot tell. */
bool share_address_space(pid_t first, pid_t second);

#endif
