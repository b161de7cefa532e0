#include "recording/corrections.h"

void correction_add(struct correction *sum, struct correction more)
{
	sum->disowned_bytes += more.disowned_bytes;
	sum->adopted_bytes += more.adopted_bytes;
	sum->disproved_bytes += more.disproved_bytes;
	sum->suspicion += more.suspicion;
	sum->keeps_blocks |= more.keeps_blocks;
	sum->is_in_reused_objects |= more.is_in_reused_objects;
	trend_add(&sum->adopted, more.adopted);
	sum->in_use_bytes += more.in_use_bytes;
	sum->is_sawtooth |= more.is_sawtooth;
	double mb_per_sec = sum->slow_leak.mb_per_sec + more.slow_leak.mb_per_sec;
	if (more.slow_leak.mb_per_sec > sum->slow_leak.mb_per_sec)
		sum->slow_leak = more.slow_leak;
	sum->slow_leak.mb_per_sec = mb_per_sec;
}

bool correction_moves_growth(const struct correction *correction)
{
	return correction->disowned_bytes || correction->adopted_bytes ||
	       correction->adopted.bytes_per_sec;
}

const struct holding *correction_believed_holding(const struct correction *correction,
						  const struct account *account)
{
	int64_t inferred_bytes = account->all.peak_bytes - account->measured.peak_bytes;
	return correction_moves_growth(correction) ||
			       2 * correction->disproved_bytes > inferred_bytes
		       ? &account->measured
		       : &account->all;
}

void corrections_clear(struct corrections *corrections)
{
	g_clear_pointer(&corrections->by_tally, g_hash_table_unref);
	g_clear_pointer(&corrections->in_use_bytes, g_hash_table_unref);
	*corrections = (struct corrections){ 0 };
}

void corrections_add(struct corrections *corrections, const struct tally *tally,
		     struct correction more)
{
	if (!corrections->by_tally)
		corrections->by_tally = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	struct correction *sum = g_hash_table_lookup(corrections->by_tally, tally);
	if (sum)
		correction_add(sum, more);
	else
		g_hash_table_insert(corrections->by_tally, (void *)tally,
				    g_memdup2(&more, sizeof(more)));
}

void corrections_add_unplaced(struct corrections *corrections, int64_t bytes)
{
	corrections->unplaced_bytes += bytes;
}

void corrections_add_unexplained(struct corrections *corrections, struct trend trend)
{
	trend_add(&corrections->unexplained, trend);
}

void corrections_add_slow_growth(struct corrections *corrections, double mb_per_sec)
{
	corrections->slow_growth_mb_per_sec += mb_per_sec;
}

static intptr_t in_use_bytes_of(const struct corrections *corrections, const void *process)
{
	GHashTable *table = corrections->in_use_bytes;
	return table ? (intptr_t)g_hash_table_lookup(table, process) : 0;
}

void corrections_add_process(struct corrections *corrections, const struct recorded_task *process,
			     int64_t in_use_bytes)
{
	if (!corrections->in_use_bytes)
		corrections->in_use_bytes = g_hash_table_new(NULL, NULL);
	g_hash_table_insert(corrections->in_use_bytes, (void *)process,
			    (void *)(in_use_bytes_of(corrections, process) + in_use_bytes));
}

double corrections_in_use_mb(const struct corrections *corrections,
			     const struct recorded_task *process)
{
	return (double)in_use_bytes_of(corrections, process) / BYTES_PER_MB;
}

static void add_process_entry(void *process, void *bytes, void *corrections)
{
	corrections_add_process(corrections, process, (intptr_t)bytes);
}

static void add_entry(void *tally, void *correction, void *corrections)
{
	corrections_add(corrections, tally, *(struct correction *)correction);
}

void corrections_add_all(struct corrections *corrections, const struct corrections *more)
{
	if (more->by_tally)
		g_hash_table_foreach(more->by_tally, add_entry, corrections);
	if (more->in_use_bytes)
		g_hash_table_foreach(more->in_use_bytes, add_process_entry, corrections);
	corrections_add_slow_growth(corrections, more->slow_growth_mb_per_sec);
	corrections_add_unexplained(corrections, more->unexplained);
	corrections_add_unplaced(corrections, more->unplaced_bytes);
}

const struct correction *corrections_for(const struct corrections *corrections,
					 const struct tally *tally)
{
	return corrections->by_tally ? g_hash_table_lookup(corrections->by_tally, tally) : NULL;
}
