#include "capture/sources/large_requests.h"
#include "replay.h"

#define CHUNK_BYTES 30016
#define ROUNDS 40
#define ROUND_NS (100 * NS_PER_MS)

static void start(void)
{
	replay_start();
	probe_windows_open(replay.process, GROUP_LARGE_REQUESTS);
}

TestSuite(large_requests, .init = start, .fini = replay_stop);

static void request(uint64_t chunk_bytes, const int *stack)
{
	replay_memory(EVENT_LARGE_REQUEST, 0, chunk_bytes, stack);
}

static void request_steadily(const int *stack)
{
	for (int round = 0; round < ROUNDS; round++) {
		request(CHUNK_BYTES, stack);
		replay_wait(ROUND_NS);
	}
}

static uint32_t taker_line(uint64_t chunk_bytes)
{
	const struct tally *taker = large_requests_only_taker(replay.process, chunk_bytes);
	return taker ? taker->stack->line->line : 0;
}

Test(large_requests, a_size_is_one_lines_until_another_asks_for_it)
{
	request_steadily(AT(2, 8));
	request(CHUNK_BYTES, AT(2, 9));
	request(CHUNK_BYTES + 16, AT(3));
	cr_expect_eq(taker_line(CHUNK_BYTES), 2);
	cr_expect_eq(taker_line(CHUNK_BYTES - 16), 0);
	request(CHUNK_BYTES, AT(3));
	request_steadily(AT(2, 8));
	cr_expect_eq(taker_line(CHUNK_BYTES), 0);
}

Test(large_requests, a_line_that_asks_for_every_size_has_none)
{
	for (uint64_t round = 0; round < 1000; round++)
		request(CHUNK_BYTES + round % 100 * 16, AT(2));
	cr_expect_eq(taker_line(CHUNK_BYTES), 0);
}

Test(large_requests, nothing_is_known_after_the_probe_was_long_off)
{
	request_steadily(AT(2));
	probe_windows_close(replay.process, GROUP_LARGE_REQUESTS, replay.now_ns);
	for (int round = 0; round < ROUNDS; round++)
		replay_wait(ROUND_NS);
	probe_windows_open(replay.process, GROUP_LARGE_REQUESTS);
	request_steadily(AT(2));
	cr_expect_eq(taker_line(CHUNK_BYTES), 0);
}

Test(large_requests, nor_after_the_capture_was)
{
	request_steadily(AT(2));
	replay_switch(false);
	replay_wait(ROUNDS * ROUND_NS);
	replay_switch(true);
	request_steadily(AT(2));
	cr_expect_eq(taker_line(CHUNK_BYTES), 0);
}
