/* Takes one file out of a zip archive, as Python's zipimport would. The archive is untrusted. */
#ifndef SCALENE_TARGET_FILES_ZIP_H
#define SCALENE_TARGET_FILES_ZIP_H

#include "util/util.h"

struct zip_member {
	uint64_t header_at, packed_size, size;
	unsigned method;
};

/* Both return an errno, or 0: ENOTDIR for what is no archive, ENOTSUP for ZIP64 or encryption. */
int zip_find(int fd, uint64_t archive_size, const char *name, struct zip_member *member);
/* Holds member->size bytes in memory, so the caller must bound that. */
int zip_extract(int fd, const struct zip_member *member, int to);

#endif
