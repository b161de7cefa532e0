#include "capture/sources/heap_cells.h"
#include "capture/sources/heap_extent.h"
#include "replay.h"

#define HEAP (UINT64_C(1) << 32)
#define CHUNK_BYTES (32 << 10)
#define TIDYING_NS (100 * NS_PER_MS)

/* The probe for large requests has seen that line 2 alone asks for CHUNK_BYTES. */
static void start(void)
{
	replay_start();
	probe_windows_open(replay.process, GROUP_LARGE_REQUESTS);
	probe_windows_close(replay.process, GROUP_ALLOCATIONS, replay.now_ns);
	for (int request = 0; request < 10; request++)
		replay_memory(EVENT_LARGE_REQUEST, 0, CHUNK_BYTES, AT(2));
}

TestSuite(heap_cells, .init = start, .fini = replay_stop);

static void fill_unseen(uint64_t start, uint64_t bytes)
{
	for (uint64_t offset = 0; offset < bytes + MB; offset += CHUNK_BYTES)
		replay_write(start + offset + 8, CHUNK_BYTES | CHUNK_FOLLOWS_ONE_IN_USE);
}

Test(heap_cells, new_growth_does_not_wait_for_the_round_of_a_large_heap)
{
	/* Pages that are not there take no time to look at. */
	replay.absent_bytes = INT64_MAX;
	replay_memory(EVENT_HEAP_GROWTH, HEAP, 500 * MB, AT(4));
	for (int tidying = 0; tidying < 50; tidying++)
		replay_wait(TIDYING_NS);
	replay.absent_bytes = 0;
	replay_memory(EVENT_HEAP_GROWTH, HEAP + 500 * MB, MB, AT(3));
	fill_unseen(HEAP + 500 * MB, MB);
	for (int tidying = 0; tidying < 10; tidying++)
		replay_wait(TIDYING_NS);
	replay_memory(EVENT_MAP, 2 * HEAP, MB, AT(5)); /* so that the footprint's peak is now */
	const struct profile *profile = replay_snapshot();
	expect_figure(profile, 2, HELD_MB, 1);
	expect_figure(profile, 3, HELD_MB, 0);
	expect_figure(profile, 3, PEAK_MB, 0);
}

Test(heap_cells, the_trimming_of_a_threads_heap_shows_how_far_it_has_grown)
{
	uint64_t heap_header[] = { HEAP + 48, 0, 2 * MB, 4 * MB };
	for (size_t i = 0; i < G_N_ELEMENTS(heap_header); i++)
		replay_write(HEAP + 8 * i, heap_header[i]);
	fill_unseen(HEAP + CHUNK_BYTES, 2 * MB);
	replay_send((struct event){ .kind = EVENT_UNMAP,
				    .flags = FLAG_RESERVATION,
				    .memory = { .address = HEAP + 2 * MB, .size = 2 * MB } },
		    NULL);
	for (int tidying = 0; tidying < 10; tidying++)
		replay_wait(TIDYING_NS);
	cr_expect_float_eq(figure_at(replay_snapshot(), 2, HELD_MB), 2, (double)CELL_BYTES / MB);
}

Test(heap_cells, growth_behind_missed_calls_goes_to_its_keeper_and_not_to_the_next_caller)
{
	replay_memory(EVENT_HEAP_GROWTH, HEAP, MB, AT(3));
	heap_extent_fall_behind(replay.process);
	replay_memory(EVENT_HEAP_GROWTH, HEAP + 2 * MB, 3 * MB, AT(4));
	expect_figure(replay_snapshot(), 4, HELD_MB, 0);

	fill_unseen(HEAP, 8 * MB);
	g_array_unref(replay.mappings);
	replay.mappings = mappings_parse("f0000000-100800000 rwxp 00000000 00:00 0  [heap]\n");
	heap_extent_catch_up(replay.process);
	for (int tidying = 0; tidying < 10; tidying++)
		replay_wait(TIDYING_NS);
	expect_figure(replay_snapshot(), 2, HELD_MB, 8);
}
