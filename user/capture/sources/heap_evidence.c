#include "capture/sources/heap_evidence.h"

#define MAX_CHUNK_SIZES 65536
#define CLASS_BITS 5 /* sizes within 3% to 6% are alike */
#define CLASSES 512
#define MAX_KEEPERS 16
#define KEEPERS_SHARE 0.9

struct line_evidence {
	double allocated_bytes;
	uint64_t freed_classes[CLASSES / 64]; /* a bit for each */
};

static const struct state_type table_type = { sizeof(GHashTable *), state_clear_table,
					      AT_ROTATION };

double bytes_of_size(GHashTable *table, uint64_t chunk_bytes)
{
	return (double)(intptr_t)g_hash_table_lookup(table, (void *)chunk_bytes);
}

void add_by_size(GHashTable *table, uint64_t chunk_bytes, int64_t bytes)
{
	if (g_hash_table_size(table) < MAX_CHUNK_SIZES ||
	    g_hash_table_contains(table, (void *)chunk_bytes))
		g_hash_table_insert(table, (void *)chunk_bytes,
				    (void *)((intptr_t)bytes_of_size(table, chunk_bytes) + bytes));
}

static GHashTable *stale_bytes_of(struct process *process)
{
	GHashTable **table = states_get(&process->states, &table_type);
	if (!*table)
		*table = g_hash_table_new(NULL, NULL);
	return *table;
}

void heap_evidence_unknown_free(struct process *process, uint64_t chunk_bytes)
{
	add_by_size(stale_bytes_of(process), (uint32_t)chunk_bytes, (uint32_t)chunk_bytes);
}

void heap_evidence_unseen_death(struct process *process, uint64_t chunk_bytes, uint64_t bytes)
{
	add_by_size(stale_bytes_of(process), chunk_bytes, -(int64_t)bytes);
}

double heap_evidence_stale_bytes(struct process *process, uint64_t chunk_bytes)
{
	return bytes_of_size(stale_bytes_of(process), chunk_bytes);
}

static struct line_evidence *evidence_of(struct context *context, const struct recorded_line *line)
{
	GHashTable **lines = states_get(&context->states, &table_type);
	if (!*lines)
		*lines = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	struct line_evidence *evidence = g_hash_table_lookup(*lines, line);
	if (!evidence) {
		evidence = g_new0(struct line_evidence, 1);
		g_hash_table_insert(*lines, (void *)line, evidence);
	}
	return evidence;
}

void heap_evidence_add_block(struct context *context, const struct recorded_line *line,
			     uint64_t bytes)
{
	evidence_of(context, line)->allocated_bytes += (double)bytes;
}

double heap_evidence_allocated_bytes(struct context *context, const struct recorded_line *line)
{
	return evidence_of(context, line)->allocated_bytes;
}

unsigned heap_evidence_class(uint64_t chunk_bytes)
{
	unsigned dropped_bits = MAX(g_bit_storage(chunk_bytes), CLASS_BITS) - CLASS_BITS;
	return MIN((dropped_bits << (CLASS_BITS - 1)) + (unsigned)(chunk_bytes >> dropped_bits),
		   CLASSES - 1);
}

void heap_evidence_add_free(struct context *context, const struct recorded_line *line,
			    uint64_t chunk_bytes)
{
	unsigned class = heap_evidence_class(chunk_bytes);
	evidence_of(context, line)->freed_classes[class / 64] |= 1ULL << class % 64;
}

bool heap_evidence_frees(struct context *context, const struct recorded_line *line,
			 uint64_t chunk_bytes)
{
	unsigned class = heap_evidence_class(chunk_bytes);
	return evidence_of(context, line)->freed_classes[class / 64] >> class % 64 & 1;
}

/* The lines that have taken blocks of one class of sizes. */
struct keepers {
	struct keeper {
		struct tally *tally; /* NULL for a free place */
		int64_t held_bytes, taken_bytes;
	} of[MAX_KEEPERS];
};

static struct keepers *keepers_of(struct process *process, uint64_t chunk_bytes)
{
	static const struct state_type type = { sizeof(GHashTable *), state_clear_table,
						AT_ROTATION };
	GHashTable **table = states_get(&process->states, &type);
	if (!*table)
		*table = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	void *class = GUINT_TO_POINTER(heap_evidence_class(chunk_bytes));
	if (!g_hash_table_contains(*table, class))
		g_hash_table_insert(*table, class, g_new0(struct keepers, 1));
	return g_hash_table_lookup(*table, class);
}

void heap_evidence_hold(struct process *process, struct tally *tally, uint64_t chunk_bytes,
			int64_t change)
{
	struct keepers *keepers = keepers_of(process, chunk_bytes);
	struct keeper *least = keepers->of;
	for (struct keeper *keeper = keepers->of; keeper < keepers->of + MAX_KEEPERS; keeper++) {
		if (keeper->tally && keeper->tally->stack->line == tally->stack->line) {
			keeper->held_bytes = MAX(keeper->held_bytes + change, 0);
			keeper->taken_bytes += MAX(change, 0);
			return;
		}
		if (keeper->held_bytes < least->held_bytes || !keeper->tally)
			least = keeper;
	}
	if (change > 0)
		*least = (struct keeper){ tally, change, change };
}

struct tally *heap_evidence_keeper(struct process *process, uint64_t chunk_bytes, bool may_free)
{
	const struct keepers *keepers = keepers_of(process, chunk_bytes);
	struct tally *most = NULL;
	int64_t most_bytes = 0;
	int64_t all_bytes = 0;
	for (const struct keeper *keeper = keepers->of; keeper < keepers->of + MAX_KEEPERS;
	     keeper++) {
		if (!keeper->tally ||
		    (!may_free && heap_evidence_frees(process->context, keeper->tally->stack->line,
						      chunk_bytes)))
			continue;
		int64_t bytes = may_free ? keeper->taken_bytes : keeper->held_bytes;
		all_bytes += bytes;
		most = bytes > most_bytes ? keeper->tally : most;
		most_bytes = MAX(most_bytes, bytes);
	}
	return (double)most_bytes >= KEEPERS_SHARE * (double)all_bytes ? most : NULL;
}
