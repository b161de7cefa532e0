#include "recording/tally.h"

struct tally *tally_create(struct recorded_stack *stack, struct recorded_task *thread,
			   uint32_t index)
{
	struct tally *tally = g_new(struct tally, 1);
	*tally = (struct tally){ .stack = stack, .thread = thread, .index = index };
	return tally;
}

void tally_add(struct tally *tally, enum metric metric, double amount)
{
	tally->figures.of[metric] = figure_add(metric, tally->figures.of[metric], amount);
}

void tally_add_ns(struct tally *tally, enum metric metric, int64_t ns)
{
	tally_add(tally, metric, (double)ns / NS_PER_SEC);
}

void tally_add_bytes(struct tally *tally, enum metric metric, uint64_t bytes)
{
	tally_add(tally, metric, (double)bytes / BYTES_PER_MB);
}

void tally_hold(struct tally *tally, enum evidence evidence, int64_t change, uint64_t peak_number)
{
	tally->at_peak_bytes = tally_at_peak_bytes(tally, peak_number);
	tally->peak_number = peak_number;
	tally->held[evidence] += change;
}

int64_t tally_at_peak_bytes(const struct tally *tally, uint64_t peak_number)
{
	return tally->peak_number == peak_number ? tally->at_peak_bytes : tally_held_bytes(tally);
}

void tally_add_held_variance(struct tally *tally, double change)
{
	tally->held_variance += change;
}

void tally_keep(struct tally *tally, int64_t bytes)
{
	tally->kept_bytes += bytes;
}

int64_t tally_held_bytes(const struct tally *tally)
{
	int64_t bytes = 0;
	for (int evidence = 0; evidence < EVIDENCE_KINDS; evidence++)
		bytes += tally->held[evidence];
	return bytes;
}
