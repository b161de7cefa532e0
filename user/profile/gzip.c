#include "profile/gzip.h"

#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>

#include "util/util.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define MEMORY_LEVEL 8
#define CHUNK_BYTES 16384

struct gzip {
	z_stream stream;
	FILE *out;
};

static void drain(struct gzip *gzip, int flush)
{
	unsigned char chunk[CHUNK_BYTES];
	do {
		gzip->stream.next_out = chunk;
		gzip->stream.avail_out = sizeof(chunk);
		deflate(&gzip->stream, flush);
		fwrite(chunk, 1, sizeof(chunk) - gzip->stream.avail_out, gzip->out);
	} while (!gzip->stream.avail_out);
}

static ssize_t compress_bytes(void *cookie, const char *bytes, size_t size)
{
	struct gzip *gzip = cookie;
	gzip->stream.next_in = (const Bytef *)bytes;
	gzip->stream.avail_in = (uInt)size;
	drain(gzip, Z_NO_FLUSH);
	return (ssize_t)size;
}

static int finish(void *cookie)
{
	struct gzip *gzip = cookie;
	drain(gzip, Z_FINISH);
	deflateEnd(&gzip->stream);
	g_free(gzip);
	return 0;
}

FILE *gzip_into(FILE *out)
{
	struct gzip *gzip = g_new0(struct gzip, 1);
	gzip->out = out;
	FILE *plain = fopencookie(
		gzip, "w", (cookie_io_functions_t){ .write = compress_bytes, .close = finish });
	if (!plain || deflateInit2(&gzip->stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
				   GZIP_WINDOW_BITS, MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		g_error("out of memory");
	return plain;
}

GBytes *gzip_bytes(const void *bytes, size_t size)
{
	char *packed = NULL;
	size_t packed_size = 0;
	FILE *out = open_memstream(&packed, &packed_size);
	if (!out)
		g_error("out of memory");
	FILE *plain = gzip_into(out);
	fwrite(bytes, 1, size, plain);
	fclose(plain);
	if (fclose(out) != 0)
		g_error("out of memory");
	return g_bytes_new_with_free_func(packed, packed_size, free, packed);
}
