#include "target/page_map.h"

#include <fcntl.h>
#include <unistd.h>

#define IS_PRESENT_OR_SWAPPED (UINT64_C(3) << 62)
#define IS_PRESENT (UINT64_C(1) << 63)
#define IS_OF_FILE (UINT64_C(1) << 61)
#define IS_EXCLUSIVE (UINT64_C(1) << 56)
#define ENTRIES_PER_READ 4096

int64_t page_map_absent_bytes(pid_t pid, struct span span)
{
	SCOPED_FD int fd = proc_open(pid, "pagemap", O_RDONLY);
	uint64_t page_bytes = (uint64_t)getpagesize();
	uint64_t end = span.end / page_bytes;
	uint64_t absent = 0;
	for (uint64_t page = (span.start + page_bytes - 1) / page_bytes; page < end;) {
		uint64_t entries[ENTRIES_PER_READ];
		size_t count = MIN(end - page, ENTRIES_PER_READ);
		if (!memory_read(fd, page * sizeof(*entries), entries, count * sizeof(*entries)))
			return -1;
		for (size_t i = 0; i < count; i++)
			absent += !(entries[i] & IS_PRESENT_OR_SWAPPED);
		page += count;
	}
	return (int64_t)(absent * page_bytes);
}

static uint8_t state_of(uint64_t entry)
{
	if (!(entry & IS_PRESENT))
		return PAGE_ABSENT;
	return entry & IS_OF_FILE ? PAGE_OF_FILE : entry & IS_EXCLUSIVE ? PAGE_OWN : PAGE_SHARED;
}

bool page_map_read(int fd, uint64_t address, size_t count, uint8_t *states)
{
	uint64_t first = address / (uint64_t)getpagesize();
	for (size_t done = 0; done < count;) {
		uint64_t entries[ENTRIES_PER_READ];
		size_t more = MIN(count - done, ENTRIES_PER_READ);
		if (!memory_read(fd, (first + done) * sizeof(*entries), entries,
				 more * sizeof(*entries)))
			return false;
		for (size_t i = 0; i < more; i++)
			states[done++] = state_of(entries[i]);
	}
	return true;
}

int64_t page_faults_of(pid_t pid)
{
	struct proc_stat stat;
	/* Some sandboxes do not count them. */
	return proc_stat_of(pid, &stat) && stat.fields[STAT_MINOR_FAULTS]
		       ? (int64_t)(stat.fields[STAT_MINOR_FAULTS] + stat.fields[STAT_MAJOR_FAULTS])
		       : -1;
}
