/* The preloaded library's ring, all of which the target may have overwritten. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture/rings/ring.h"
#include "fuzz.h"

#define MAX_RECORDS 1000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_FD int fd = memfd_create("ring", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	g_assert_cmpint(ftruncate(fd, sizeof(struct preload_ring)), ==, 0);
	g_assert_null(ring_open(fd)); /* it could shrink under us */
	g_assert_cmpint(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK), ==, 0);
	g_assert_cmpint(write(fd, data, MIN(size, sizeof(struct preload_ring))), >=, 0);

	static union ring_record record;
	struct ring *ring = ring_open(fd);
	g_assert_cmpint(ring_status(ring).used_bytes, <, 2 * PRELOAD_RING_BYTES);
	int64_t time_ns = 0;
	for (int i = 0; i < MAX_RECORDS && ring_next_time(ring, &time_ns); i++) {
		g_assert_cmpint(time_ns, >=, 0);
		if (ring_take(ring, &record) && record.event.kind != EVENT_CODE_PART)
			g_assert_cmpuint(record.event.depth, <=, G_N_ELEMENTS(record.frames));
	}
	ring_take_losses(ring);
	ring_close(ring);
	return 0;
}
