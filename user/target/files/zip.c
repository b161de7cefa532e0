#include "target/files/zip.h"

#include <errno.h>
#include <unistd.h>
#include <zlib.h>

#define MAX_COMMENT_BYTES 65535
#define MAX_DIRECTORY_BYTES (64U << 20)
#define ZIP64_LOCATOR_BYTES 20
#define ENCRYPTED 1
#define STORED 0

/* The records of the format. They are little-endian, as is every machine that we run on. */
struct __attribute__((packed)) directory_end {
	char signature[4];
	uint16_t disk, first_disk, entries_here, entries;
	uint32_t size, offset;
	uint16_t comment_size;
};

struct __attribute__((packed)) description {
	uint16_t version, flags, method, time, date;
	uint32_t checksum, packed_size, size;
	uint16_t name_size, extra_size;
};

struct __attribute__((packed)) directory_entry {
	char signature[4];
	uint16_t made_by;
	struct description file;
	uint16_t comment_size, disk, inner_attributes;
	uint32_t attributes, header_at;
};

struct __attribute__((packed)) local_header {
	char signature[4];
	struct description file;
};

static char *read_bytes(int fd, uint64_t at, size_t size)
{
	char *bytes = g_malloc(size + 1);
	if (pread(fd, bytes, size, (off_t)at) != (ssize_t)size)
		g_clear_pointer(&bytes, g_free);
	return bytes;
}

static int find_end(int fd, uint64_t archive_size, struct directory_end *end, uint64_t *end_at)
{
	size_t size = MIN(archive_size, ZIP64_LOCATOR_BYTES + sizeof(*end) + MAX_COMMENT_BYTES);
	g_autofree char *tail = read_bytes(fd, archive_size - size, size);
	for (ssize_t at = (ssize_t)size - (ssize_t)sizeof(*end); tail && at >= 0; at--) {
		if (memcmp(tail + at, "PK\5\6", 4) != 0)
			continue;
		if (at >= ZIP64_LOCATOR_BYTES &&
		    memcmp(tail + at - ZIP64_LOCATOR_BYTES, "PK\6\7", 4) == 0)
			return ENOTSUP;
		memcpy(end, tail + at, sizeof(*end));
		*end_at = archive_size - size + (uint64_t)at;
		return 0;
	}
	return ENOTDIR;
}

int zip_find(int fd, uint64_t archive_size, const char *name, struct zip_member *member)
{
	struct directory_end end;
	uint64_t end_at = 0;
	int failure = find_end(fd, archive_size, &end, &end_at);
	if (failure)
		return failure;
	if (end.size > MAX_DIRECTORY_BYTES || (uint64_t)end.size + end.offset > end_at)
		return EBADMSG;
	/* Offsets need not count what comes before the archive, such as a zipapp's "#!" line. */
	uint64_t start = end_at - end.size - end.offset;
	g_autofree char *directory = read_bytes(fd, end_at - end.size, end.size);
	struct directory_entry entry;
	for (size_t at = 0; directory && at + sizeof(entry) <= end.size;) {
		memcpy(&entry, directory + at, sizeof(entry));
		const char *its_name = directory + at + sizeof(entry);
		at += sizeof(entry) + entry.file.name_size + entry.file.extra_size +
		      entry.comment_size;
		if (at > end.size || memcmp(entry.signature, "PK\1\2", 4) != 0)
			return EBADMSG;
		if (entry.file.name_size != strlen(name) ||
		    memcmp(its_name, name, entry.file.name_size) != 0)
			continue;
		*member = (struct zip_member){ start + entry.header_at, entry.file.packed_size,
					       entry.file.size, entry.file.method };
		return entry.file.flags & ENCRYPTED ? ENOTSUP : 0;
	}
	return ENOENT;
}

static char *inflated(const char *packed, const struct zip_member *member)
{
	char *bytes = g_malloc(member->size + 1);
	z_stream stream = { .next_in = (Bytef *)packed,
			    .avail_in = (uInt)member->packed_size,
			    .next_out = (Bytef *)bytes,
			    .avail_out = (uInt)member->size };
	if (inflateInit2(&stream, -MAX_WBITS) != Z_OK ||
	    inflate(&stream, Z_FINISH) != Z_STREAM_END || stream.total_out != member->size)
		g_clear_pointer(&bytes, g_free);
	inflateEnd(&stream);
	return bytes;
}

int zip_extract(int fd, const struct zip_member *member, int to)
{
	if (member->method != STORED && member->method != Z_DEFLATED)
		return ENOTSUP;
	struct local_header header;
	if (pread(fd, &header, sizeof(header), (off_t)member->header_at) != sizeof(header) ||
	    memcmp(header.signature, "PK\3\4", 4) != 0 ||
	    (member->method == STORED ? member->packed_size != member->size
				      : member->packed_size > 2 * compressBound(member->size)))
		return EBADMSG;
	uint64_t at =
		member->header_at + sizeof(header) + header.file.name_size + header.file.extra_size;
	g_autofree char *packed = read_bytes(fd, at, member->packed_size);
	g_autofree char *bytes = packed && member->method != STORED ? inflated(packed, member)
								    : g_steal_pointer(&packed);
	if (!bytes)
		return EBADMSG;
	return pwrite(to, bytes, member->size, 0) == (ssize_t)member->size ? 0 : ENOSPC;
}
