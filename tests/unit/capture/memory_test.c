#include "replay.h"

#define HEAP (UINT64_C(1) << 32)
#define MAPS (UINT64_C(1) << 40)

TestSuite(memory, .init = replay_start, .fini = replay_stop);

Test(memory, a_line_has_its_volume_its_peak_and_what_it_still_holds)
{
	for (uint64_t i = 0; i < 3; i++)
		replay_malloc(HEAP + 4 * i * MB, 2 * MB, AT(2));
	replay_free(HEAP, 2 * MB, true);
	replay_free(HEAP + 4 * MB, 2 * MB, true);
	replay_malloc(HEAP, 2 * MB, AT(2));

	const struct profile *profile = replay_finish();
	expect_figure(profile, 2, MALLOC_MB, 8);
	expect_figure(profile, 2, MALLOCS, 4);
	expect_figure(profile, 2, PEAK_MB, 6);
	expect_figure(profile, 2, HELD_MB, 4);
	cr_expect_not(profile->trust.is_estimate[HELD_MB]);
}

Test(memory, realloc_allocates_only_the_growth_and_takes_over_the_block)
{
	replay_malloc(HEAP, 2 * MB, AT(2));
	replay_send((struct event){ .kind = EVENT_FREE,
				    .flags = FLAG_REALLOC,
				    .memory = { .address = HEAP, .chunk_header = 2 * MB + 16 } },
		    NULL);
	replay_send((struct event){ .kind = EVENT_ALLOC,
				    .flags = FLAG_REALLOC,
				    .memory = { .address = HEAP + 8 * MB,
						.size = 5 * MB,
						.old_address = HEAP } },
		    AT(3));
	const struct profile *profile = replay_finish();
	expect_figure(profile, 2, HELD_MB, 0);
	expect_figure(profile, 3, MALLOC_MB, 3);
	expect_figure(profile, 3, HELD_MB, 5);
}

Test(memory, a_block_in_heap_growth_is_held_once)
{
	replay_memory(EVENT_HEAP_GROWTH, HEAP, 10 * MB, AT(2));
	replay_malloc(HEAP + MB, 4 * MB, AT(3));
	const struct profile *profile = replay_finish();
	expect_figure(profile, 2, HELD_MB, 6);
	expect_figure(profile, 2, ESTIMATED_MALLOC_MB, 10);
	expect_figure(profile, 3, HELD_MB, 4);
	cr_expect_float_eq(profile->totals.of[PEAK_MB], 10, 1e-9);
}

Test(memory, a_block_freed_while_the_probes_are_off_is_found_in_the_heap)
{
	replay_malloc(HEAP, MB, AT(2));
	replay_malloc(HEAP + 2 * MB, MB, AT(3));
	probe_windows_close(replay.process, GROUP_ALLOCATIONS, replay.now_ns);
	replay_free(HEAP, MB, false);
	replay_wait(NS_PER_SEC);
	const struct profile *profile = replay_finish();
	expect_figure(profile, 2, HELD_MB, 0);
	expect_figure(profile, 3, HELD_MB, 1);
}

Test(memory, what_is_unmapped_while_the_capture_is_off_is_released)
{
	replay_memory(EVENT_MAP, MAPS, 8 * MB, AT(2));
	replay_switch(false);
	g_array_append_val(replay.mappings, ((struct mapping){ .span = { MAPS, MAPS + 3 * MB } }));
	g_array_append_val(replay.mappings, ((struct mapping){ .span = { 2 * MAPS, 3 * MAPS } }));
	replay_switch(true);
	const struct profile *profile = replay_finish();
	expect_figure(profile, 2, HELD_MB, 3);
	cr_expect(profile->trust.is_estimate[HELD_MB]);
}

Test(memory, random_mappings_agree_with_a_table_of_pages)
{
	enum {
		PAGES_IN_ALL = 200,
		LINES = 6
	};
	g_autoptr(GRand) random = g_rand_new_with_seed(13);
	int owners[PAGES_IN_ALL] = { 0 };
	int held[LINES] = { PAGES_IN_ALL };
	int peaks[LINES] = { 0 };
	int at_peak[LINES] = { 0 };
	int peak = 0;
	for (int step = 0; step < 2000; step++) {
		int first = g_rand_int_range(random, 0, PAGES_IN_ALL - 20);
		int count = g_rand_int_range(random, 1, 20);
		int line = g_rand_boolean(random) ? 0 : g_rand_int_range(random, 2, LINES);
		replay.now_ns += NS_PER_MS;
		replay_memory(line ? EVENT_MAP : EVENT_UNMAP, MAPS + first * MB, count * MB,
			      AT(line));
		for (int page = first; page < first + count; page++) {
			held[owners[page]]--;
			held[owners[page] = line]++;
		}
		peaks[line] = MAX(peaks[line], held[line]);
		if (PAGES_IN_ALL - held[0] > peak)
			memcpy(at_peak, held, sizeof(held));
		peak = MAX(peak, PAGES_IN_ALL - held[0]);
	}
	const struct profile *profile = replay_finish();
	for (int line = 2; line < LINES; line++) {
		expect_figure(profile, line, HELD_MB, held[line]);
		expect_figure(profile, line, PEAK_MB, peaks[line]);
		expect_figure(profile, line, AT_PEAK_MB, at_peak[line]);
	}
	cr_expect_float_eq(profile->totals.of[PEAK_MB], peak, 1e-9);
}
