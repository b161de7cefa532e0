/* Anonymous memory that a program maps for itself. The C library's own calls do not come here. */
#undef _FILE_OFFSET_BITS /* which would rename mmap */

#include <stdarg.h>
#include <sys/mman.h>

#include "preload/reports.h"

static bool is_allocation(int protection, int flags)
{
	return protection & PROT_WRITE && flags & MAP_ANONYMOUS &&
	       !(flags & (MAP_NORESERVE | MAP_STACK | MAP_GROWSDOWN | MAP_FIXED));
}

EXPORTED void *mmap(void *wanted, size_t size, int protection, int flags, int fd, off_t offset)
{
	if (!find_next())
		return MAP_FAILED;
	void *start = next.mmap(wanted, size, protection, flags, fd, offset);
	if (start != MAP_FAILED && flags & MAP_FIXED)
		report_unmapping(start, size);
	else if (start != MAP_FAILED && is_allocation(protection, flags))
		report_mapping(
			(struct mapping_change){ .start = start, .size = size, .caller = CALLER });
	return start;
}

EXPORTED void *mmap64(void *, size_t, int, int, int, off64_t) __attribute__((alias("mmap")));

EXPORTED int munmap(void *start, size_t size)
{
	report_unmapping(start, size);
	return find_next() ? next.munmap(start, size) : -1;
}

EXPORTED void *mremap(void *old_start, size_t old_size, size_t size, int flags, ...)
{
	va_list rest;
	va_start(rest, flags);
	void *wanted = va_arg(rest, void *); /* it is looked at only if the flags say so */
	va_end(rest);
	void *start =
		find_next() ? next.mremap(old_start, old_size, size, flags, wanted) : MAP_FAILED;
	if (start != MAP_FAILED)
		report_mapping(
			(struct mapping_change){ start, old_start, size, old_size, CALLER, false });
	return start;
}
