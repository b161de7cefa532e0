#include "capture/sources/heap_audit.h"

#include "capture/probe_windows.h"
#include "capture/sources/heap_evidence.h"
#include "capture/sources/heap_extent.h"
#include "capture/sources/owned_memory.h"

/* A block survives if it passed this many checks, or has lived this long with the probes on. */
#define MIN_CHECKS 2
#define MIN_AGE_MS 500
/* A line that leaks has survivors from this many separate parts of the run. */
#define PERIODS 16
#define MIN_PERIODS 3
#define MIN_SHARE_OF_SURVIVORS 0.05
#define TEMPORARY_SURVIVAL 0.1

/* What is known about one line. */
struct suspect {
	const struct recorded_line *line;
	const struct tally *tally; /* of one of its survivors, if it has any */
	double survivor_bytes, cell_bytes;
	double stale_bytes;                        /* the part of those that may only look alive */
	unsigned survivor_periods, growth_periods; /* a bit for each */
	bool leaks;
};

struct audit {
	struct process *process;
	const struct ledger *ledger;
	uint32_t end_ms;
	GHashTable *suspects; /* struct recorded_line -> struct suspect */
	/* By size, of the lines that are known to free old blocks, and of the others. */
	GHashTable *mortal_bytes, *survivor_bytes;
};

static struct suspect *suspect_for(struct audit *audit, const struct range *range)
{
	struct recorded_line *line = ((struct tally *)range->claim.owner)->stack->line;
	struct suspect *suspect = g_hash_table_lookup(audit->suspects, line);
	if (!suspect) {
		suspect = g_new0(struct suspect, 1);
		suspect->line = line;
		suspect->tally = range->claim.owner;
		g_hash_table_insert(audit->suspects, line, suspect);
	}
	return suspect;
}

/* The first window is left out: it sees the imports, and caches and windows as they fill. */
static bool is_survivor(const struct audit *audit, const struct claim *claim)
{
	const struct probe_windows *windows = probe_windows_of(audit->process);
	if (claim->evidence != HEAP_BLOCK || claim->window == FIRST_WINDOW ||
	    !((struct tally *)claim->owner)->stack->line)
		return false;
	return claim->checks >= MIN_CHECKS ||
	       (claim->window == windows->last_for_allocations &&
		claim->born_ms + MIN_AGE_MS < audit->end_ms &&
		(windows->ended_probed || windows->open[GROUP_ALLOCATIONS]));
}

static int64_t size_of(const struct range *range)
{
	return (int64_t)(range->span.end - range->span.start);
}

static bool frees_old_blocks(const struct audit *audit, const struct suspect *suspect,
			     const struct claim *claim)
{
	return heap_evidence_frees(audit->process->context, suspect->line, claim->chunk_bytes);
}

static void gather(struct audit *audit)
{
	for (const struct range *range = ledger_next(audit->ledger, 0); range;
	     range = ledger_next(audit->ledger, range->span.end)) {
		const struct claim *claim = &range->claim;
		unsigned period = 1U
				  << MIN((uint64_t)claim->born_ms * PERIODS / (audit->end_ms + 1),
					 PERIODS - 1);
		if (claim->evidence == HEAP_GROWTH) {
			suspect_for(audit, range)->growth_periods |= period;
		} else if (claim->evidence == HEAP_CELL) {
			suspect_for(audit, range)->cell_bytes += (double)size_of(range);
		} else if (is_survivor(audit, claim)) {
			struct suspect *suspect = suspect_for(audit, range);
			suspect->tally = claim->owner;
			suspect->survivor_bytes += (double)size_of(range);
			suspect->survivor_periods |= period;
			add_by_size(frees_old_blocks(audit, suspect, claim) ? audit->mortal_bytes
									    : audit->survivor_bytes,
				    claim->chunk_bytes, size_of(range));
		}
	}
}

/* Of the lines with blocks of one size, stale blocks go first to those known to free their blocks.
 */
static void share_stale_blocks(struct audit *audit)
{
	for (const struct range *range = ledger_next(audit->ledger, 0); range;
	     range = ledger_next(audit->ledger, range->span.end)) {
		if (!is_survivor(audit, &range->claim))
			continue;
		struct suspect *suspect = suspect_for(audit, range);
		uint64_t size = range->claim.chunk_bytes;
		double stale = heap_evidence_stale_bytes(audit->process, size);
		double mortal = bytes_of_size(audit->mortal_bytes, size);
		double share = frees_old_blocks(audit, suspect, &range->claim)
				       ? stale / MAX(mortal, 1)
				       : (stale - mortal) /
						 MAX(bytes_of_size(audit->survivor_bytes, size), 1);
		suspect->stale_bytes += CLAMP(share, 0, 1) * (double)size_of(range);
	}
}

static double sure_bytes(const struct suspect *suspect)
{
	return suspect->cell_bytes + suspect->survivor_bytes - suspect->stale_bytes;
}

static bool is_spread(unsigned periods)
{
	return __builtin_popcount(periods) >= MIN_PERIODS;
}

/* Cells show when a line grew. Without them, there are only the blocks that the probes saw. */
static bool keeps_on(const struct suspect *suspect, int64_t end_ns)
{
	if (suspect->line && suspect->cell_bytes > suspect->survivor_bytes)
		return trend_of(&suspect->line->account.measured, end_ns).bytes_per_sec > 0;
	return is_spread(suspect->survivor_periods) &&
	       suspect->stale_bytes < suspect->survivor_bytes / 3;
}

/* Marks the lines that leak, and returns their surviving bytes. */
static double judge(const GList *suspects, int64_t end_ns)
{
	double all_bytes = 0;
	for (const GList *at = suspects; at; at = at->next) {
		struct suspect *suspect = at->data;
		suspect->leaks = keeps_on(suspect, end_ns);
		all_bytes += suspect->leaks || is_spread(suspect->survivor_periods)
				     ? sure_bytes(suspect)
				     : 0;
	}
	double leaked_bytes = 0;
	for (const GList *at = suspects; at; at = at->next) {
		struct suspect *suspect = at->data;
		suspect->leaks &= sure_bytes(suspect) >= MIN_SHARE_OF_SURVIVORS * all_bytes;
		leaked_bytes += suspect->leaks ? sure_bytes(suspect) : 0;
	}
	return leaked_bytes;
}

static bool is_known_to_be_temporary(const struct audit *audit, const struct suspect *suspect)
{
	return suspect->line &&
	       sure_bytes(suspect) <
		       TEMPORARY_SURVIVAL * heap_evidence_allocated_bytes(audit->process->context,
									  suspect->line);
}

/* Takes steady growth away from the lines that merely set it off. Returns its size. */
static int64_t take_back_growth(struct audit *audit, bool from_all, struct corrections *corrections)
{
	int64_t taken = 0;
	for (const struct range *range = ledger_next(audit->ledger, 0); range;
	     range = ledger_next(audit->ledger, range->span.end)) {
		if (range->claim.evidence != HEAP_GROWTH)
			continue;
		const struct suspect *suspect = suspect_for(audit, range);
		/* With few sightings, a line that grew the heap once or twice may have loaded
		 * something. */
		if (is_known_to_be_temporary(audit, suspect) ||
		    (from_all && is_spread(suspect->growth_periods))) {
			corrections_add(corrections, range->claim.owner,
					(struct correction){ .disowned_bytes = size_of(range) });
			taken += size_of(range);
		}
	}
	return taken;
}

void heap_audit(struct process *process, struct corrections *corrections)
{
	int64_t end_ns = process_run_ns(process);
	struct trend trend = trend_of(heap_extent_size(process), end_ns);
	if (!trend.bytes_per_sec || !probe_windows_had_gap(process))
		return;
	g_autoptr(GHashTable) suspects = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GHashTable) mortal_bytes = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) survivor_bytes = g_hash_table_new(NULL, NULL);
	struct audit audit = { process,
			       owned_memory_ledger(process),
			       (uint32_t)(end_ns / NS_PER_MS),
			       suspects,
			       mortal_bytes,
			       survivor_bytes };
	gather(&audit);
	share_stale_blocks(&audit);
	g_autoptr(GList) list = g_hash_table_get_values(suspects);
	double leaked_bytes = judge(list, end_ns);
	int64_t taken_bytes = take_back_growth(&audit, leaked_bytes > 0, corrections);

	/* The rest of the growth is in blocks that were seen, or has been placed by what lies in
	 * it. */
	double taken_share =
		MIN((double)taken_bytes / BYTES_PER_MB / trend_gain_mb(trend, end_ns), 1);

	for (const GList *at = list; at; at = at->next) {
		const struct suspect *suspect = at->data;
		if (suspect->leaks) {
			double share = sure_bytes(suspect) / leaked_bytes;
			struct correction adoption = {
				.keeps_blocks = true,
				.adopted_bytes = (int64_t)(share * (double)taken_bytes),
				.adopted = { share * taken_share * trend.bytes_per_sec,
					     trend.from_ns, SAMPLED_LIKELIHOOD * trend.likelihood },
			};
			corrections_add(corrections, suspect->tally, adoption);
		} else if (!leaked_bytes) {
			double suspicion = sure_bytes(suspect) + is_spread(suspect->growth_periods);
			corrections_add(corrections, suspect->tally,
					(struct correction){ .suspicion = suspicion });
		}
	}
	if (leaked_bytes)
		return;
	corrections_add_unplaced(corrections, taken_bytes);
	if (taken_share > 0.5)
		corrections_add_unexplained(corrections, trend);
}

void heap_audit_arenas(struct process *process, struct profile *remarks,
		       struct corrections *corrections)
{
	struct trend trend = trend_of(owned_memory_arenas(process), process_run_ns(process));
	if (!trend.bytes_per_sec)
		return;
	const struct ledger *ledger = owned_memory_ledger(process);
	for (const struct range *range = ledger_next(ledger, 0); range;
	     range = ledger_next(ledger, range->span.end)) {
		if (range->claim.evidence != ARENA)
			continue;
		corrections_add(corrections, range->claim.owner,
				(struct correction){ .disowned_bytes = size_of(range) });
		corrections_add_unplaced(corrections, size_of(range));
	}
	corrections_add_unexplained(corrections, trend);
	profile_add_note(remarks, SMALL_OBJECTS_NOTE);
}
