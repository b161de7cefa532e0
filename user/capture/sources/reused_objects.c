#include "capture/sources/reused_objects.h"

#include "capture/preloaded.h"
#include "capture/sources/owned_memory.h"
#include "capture/sources/source.h"
#include "cpython/free_lists.h"
#include "cpython/type_cache.h"

#define MAX_UNREAD_BLOCKS 4096
/* A line that keeps objects also grows what they are in, by a pointer for each at the least. */
#define LEAST_FIRM_SHARE 0.02
/* Of what a line allocates, less than this survives if it only fills the free lists. */
#define TEMPORARY_SURVIVAL 0.1
/* The free lists themselves hold a little, and that is rightly the line's. */
#define LEAST_BYTES (1 << 20)

enum reuse {
	UNREAD,
	FIRM,
	REUSABLE,
};

struct unread {
	uint64_t blocks[MAX_UNREAD_BLOCKS];
	unsigned count;
	uint64_t type_cache; /* its address, once it has been found */
};

/* What one tally or one line holds in this process. */
struct objects {
	double reusable_bytes, firm_bytes;
	double allocated_bytes;
};

static struct unread *unread_of(struct process *process)
{
	static const struct state_type type = { .size = sizeof(struct unread) };
	return states_get(&process->states, &type);
}

/*
 * A sampled name that getattr() was given has an address of its own, and so a slot in the type
 * cache from which the others never evict it. It outlives those that it stands for.
 */
static void weigh_cached_names_alone(struct process *process, int memory_fd, const GArray *strings)
{
	struct unread *unread = unread_of(process);
	struct ledger *ledger = owned_memory_ledger(process);
	const struct cpython_version *version = process->runtime.interpreter->version;
	if (!strings->len || version->minor < 10 || version->free_threaded)
		return;
	struct object_reader reader = process_object_reader(process, memory_fd);
	if (!unread->type_cache)
		unread->type_cache = type_cache_find(&reader);
	g_autoptr(GArray) names = type_cache_names(memory_fd, unread->type_cache,
						   (const uint64_t *)strings->data, strings->len);
	for (guint i = 0; i < names->len; i++) {
		struct range alone = *ledger_find(ledger, g_array_index(names, uint64_t, i));
		alone.claim.scale = 1;
		alone.claim.reuse = UNREAD;
		ledger_claim(ledger, alone.span, alone.claim);
	}
}

static void read_types(struct process *process)
{
	struct unread *unread = unread_of(process);
	if (!unread->count)
		return;
	g_autoptr(GArray) lone_strings = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	SCOPED_FD int memory_fd = process_open_memory(process);
	for (unsigned i = 0; memory_fd >= 0 && i < unread->count; i++) {
		uint64_t block = unread->blocks[i];
		struct range *range = ledger_find(owned_memory_ledger(process), block);
		/* An address may be listed twice, or have been freed, or a full ledger have refused
		 * it. */
		if (!range || range->span.start != block || range->claim.scale <= 1 ||
		    range->claim.reuse != UNREAD)
			continue;
		uint64_t head[FREE_LIST_HEAD_WORDS];
		bool is_read = memory_read(memory_fd, block, head, sizeof(head));
		range->claim.reuse =
			is_read && free_list_takes(&process->runtime, head) ? REUSABLE : FIRM;
		if (is_read && (uint32_t)head[0] == 1 && head[1] == process->runtime.types.string)
			g_array_append_val(lone_strings, block);
	}
	unread->count = 0;
	weigh_cached_names_alone(process, memory_fd, lone_strings);
}

void reused_objects_suspect(struct process *process, struct span block)
{
	struct unread *unread = unread_of(process);
	if (block.end - block.start > MAX_FREE_LISTED_BYTES)
		return;
	if (unread->count == MAX_UNREAD_BLOCKS)
		read_types(process);
	unread->blocks[unread->count++] = block.start;
}

static struct objects *objects_for(GHashTable *table, const void *owner)
{
	if (!g_hash_table_contains(table, owner))
		g_hash_table_insert(table, (void *)owner, g_new0(struct objects, 1));
	return g_hash_table_lookup(table, owner);
}

static void gather(const struct ledger *ledger, GHashTable *tallies, GHashTable *lines)
{
	for (const struct range *range = ledger_next(ledger, 0); range;
	     range = ledger_next(ledger, range->span.end)) {
		const struct tally *tally = range->claim.owner;
		uint64_t size = range->span.end - range->span.start;
		double bytes = (double)size * MAX(range->claim.scale, 1);
		if (!tally->stack->line || range->claim.evidence != MAPPING)
			continue;
		struct objects *line = objects_for(lines, tally->stack->line);
		if (range->claim.reuse == FIRM || size > MAX_FREE_LISTED_BYTES)
			line->firm_bytes += bytes;
		if (range->claim.reuse != REUSABLE)
			continue;
		if (!g_hash_table_contains(tallies, tally))
			line->allocated_bytes += tally->figures.of[MALLOC_MB] * BYTES_PER_MB;
		line->reusable_bytes += bytes;
		objects_for(tallies, tally)->reusable_bytes += bytes;
	}
}

bool reused_objects_include(const struct claim *claim)
{
	return claim->evidence == MAPPING && claim->reuse == REUSABLE;
}

bool reused_objects_dominate(double reusable_bytes, double firm_bytes)
{
	return firm_bytes < LEAST_FIRM_SHARE * reusable_bytes;
}

static bool are_temporaries(const struct objects *line)
{
	return line->reusable_bytes < TEMPORARY_SURVIVAL * line->allocated_bytes;
}

GHashTable *reused_objects_passing_lines(struct process *process)
{
	GHashTable *passing = g_hash_table_new(NULL, NULL);
	if (!preloaded_process(process)->is_heard)
		return passing;
	g_autoptr(GHashTable) tallies = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GHashTable) lines = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	gather(owned_memory_ledger(process), tallies, lines);
	g_autoptr(GList) keys = g_hash_table_get_keys(lines);
	for (const GList *at = keys; at; at = at->next) {
		const struct objects *line = objects_for(lines, at->data);
		if (reused_objects_dominate(line->reusable_bytes, line->firm_bytes) &&
		    are_temporaries(line))
			g_hash_table_add(passing, at->data);
	}
	return passing;
}

static void conclude(struct process *process, struct profile *remarks,
		     struct corrections *corrections)
{
	if (!preloaded_process(process)->is_heard)
		return;
	g_autoptr(GHashTable) tallies = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GHashTable) lines = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	gather(owned_memory_ledger(process), tallies, lines);

	int64_t taken_bytes = 0;
	g_autoptr(GList) owners = g_hash_table_get_keys(tallies);
	for (const GList *at = owners; at; at = at->next) {
		const struct tally *tally = at->data;
		const struct objects *line = objects_for(lines, tally->stack->line);
		if (!reused_objects_dominate(line->reusable_bytes, line->firm_bytes))
			continue;
		struct correction correction = { .is_in_reused_objects = true };
		if (line->reusable_bytes >= LEAST_BYTES && are_temporaries(line) &&
		    trend_of(&tally->stack->line->account.all, process_run_ns(process))
			    .bytes_per_sec)
			correction.disowned_bytes =
				(int64_t)objects_for(tallies, tally)->reusable_bytes;
		corrections_add(corrections, tally, correction);
		taken_bytes += correction.disowned_bytes;
	}
	if (!taken_bytes)
		return;
	corrections_add_unplaced(corrections, taken_bytes);
	profile_add_note(
		remarks,
		"Python's free lists handed some temporary floats, tuples, lists or dicts on "
		"to a line that kept them. Which line is not seen, so they are on none.");
}

const struct source reused_objects_source = { .tidy = read_types, .conclude = conclude };
