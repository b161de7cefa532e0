#include "capture/heap_audit.h"

#include <fcntl.h>

#include "capture/image.h"
#include "profile/trend.h"

#define BLOCKS_PER_CHECK 1000
#define RANGES_PER_CHECK 10000
#define EAGER_CHECKS 8
#define MAX_CHUNK_SIZES 65536
/* glibc reserves this much for a heap, at a multiple of it. */
#define THREAD_HEAP_BYTES (64ULL << 20)

/* A block survives if it passed this many checks, or has lived this long with the probes on. */
#define MIN_CHECKS 2
#define MIN_AGE_MS 500
/* A line that leaks has survivors from this many separate parts of the run. */
#define PERIODS 16
#define MIN_PERIODS 3
#define MIN_SHARE_OF_SURVIVORS 0.05
#define TEMPORARY_SURVIVAL 0.1
/* Evidence from a sample of the blocks counts for less than a sight of them all. */
#define SAMPLED_LIKELIHOOD 0.95

struct heap_audit {
	struct ledger *extent;
	struct holding size;
	int64_t clock_ns;
	uint64_t cursor;
	GHashTable *reservations; /* address of a THREAD_HEAP_BYTES -> whether it is a heap */
	/*
	 * A freed block whose place is taken by one of the same size still looks alive, as in a
	 * sliding window. In a steady state as many blocks die unseen as are born unseen, so the
	 * excess of unknown frees over deaths found is how much only looks alive.
	 */
	GHashTable *phantom_bytes; /* chunk size -> intptr_t */
};

/* What is known about one line. */
struct suspect {
	struct recorded_line *line;
	struct tally *tally; /* of one of its survivors */
	double survivor_bytes;
	double phantom_bytes;                      /* the part of those that may only look alive */
	unsigned survivor_periods, growth_periods; /* a bit for each */
	bool leaks;
};

struct inquiry {
	struct image *image;
	bool final;
	uint32_t end_ms;
	GHashTable *suspects;       /* struct recorded_line -> struct suspect */
	GHashTable *survivor_bytes; /* chunk size -> intptr_t, for lines known to free old blocks or
				       not */
	GHashTable *mortal_bytes;
};

static void on_extent_change(void *context, const struct claim *claim, int64_t change)
{
	struct heap_audit *audit = context;
	holding_change(&audit->size, change, audit->clock_ns);
}

struct heap_audit *heap_audit_create(void)
{
	struct heap_audit *audit = g_new0(struct heap_audit, 1);
	audit->extent = ledger_create(on_extent_change, audit);
	audit->reservations = g_hash_table_new(NULL, NULL);
	audit->phantom_bytes = g_hash_table_new(NULL, NULL);
	return audit;
}

void heap_audit_destroy(struct heap_audit *audit)
{
	if (!audit)
		return;
	ledger_destroy(audit->extent);
	holding_clear(&audit->size);
	g_hash_table_unref(audit->phantom_bytes);
	g_hash_table_unref(audit->reservations);
	g_free(audit);
}

void heap_audit_grow(struct heap_audit *audit, struct span span, int64_t time_ns)
{
	audit->clock_ns = time_ns;
	ledger_claim_unowned(audit->extent, span, (struct claim){ 0 });
}

void heap_audit_shrink(struct heap_audit *audit, struct span span, int64_t time_ns)
{
	audit->clock_ns = time_ns;
	ledger_release(audit->extent, span);
}

static bool starts_thread_heap(const struct image *image, uint64_t address)
{
	struct {
		uint64_t arena, previous, size, accessible_size;
	} header;
	SCOPED_FD int memory_fd = proc_open(image->pid, "mem", O_RDONLY);
	return image->config.glibc_chunks &&
	       memory_read(memory_fd, address, &header, sizeof(header)) && header.arena &&
	       header.previous % THREAD_HEAP_BYTES == 0 && header.size &&
	       header.size <= header.accessible_size &&
	       header.accessible_size <= THREAD_HEAP_BYTES && header.accessible_size % 4096 == 0;
}

bool heap_audit_touch(struct image *image, uint64_t address, int64_t time_ns)
{
	struct heap_audit *audit = image->heap_audit;
	uint64_t start = address & ~(THREAD_HEAP_BYTES - 1);
	void *is_heap = NULL;
	if (!g_hash_table_lookup_extended(audit->reservations, (void *)start, NULL, &is_heap)) {
		is_heap = GINT_TO_POINTER(ledger_find(audit->extent, start) ||
					  starts_thread_heap(image, start));
		g_hash_table_insert(audit->reservations, (void *)start, is_heap);
	}
	if (is_heap) {
		const struct range *below = ledger_previous(audit->extent, address);
		heap_audit_grow(audit,
				(struct span){ MAX(start, below ? below->span.end : 0), address },
				time_ns);
	}
	return is_heap != NULL;
}

static double bytes_of_size(GHashTable *table, uint64_t chunk_bytes)
{
	return (double)(intptr_t)g_hash_table_lookup(table, (void *)chunk_bytes);
}

static void add_by_size(GHashTable *table, uint64_t chunk_bytes, int64_t bytes)
{
	if (g_hash_table_size(table) < MAX_CHUNK_SIZES ||
	    g_hash_table_contains(table, (void *)chunk_bytes))
		g_hash_table_insert(table, (void *)chunk_bytes,
				    (void *)((intptr_t)bytes_of_size(table, chunk_bytes) + bytes));
}

static uint64_t size_bit(uint64_t chunk_bytes)
{
	return 1ULL << (chunk_bytes / 16 % 61);
}

void heap_audit_blame_free(const struct tally *tally, uint64_t chunk_bytes)
{
	if (tally && tally->stack->line)
		tally->stack->line->freed_sizes |= size_bit(chunk_bytes);
}

void heap_audit_unknown_free(struct heap_audit *audit, uint64_t chunk_bytes)
{
	add_by_size(audit->phantom_bytes, (uint32_t)chunk_bytes, (uint32_t)chunk_bytes);
}

void heap_audit_unseen_death(struct heap_audit *audit, uint64_t chunk_bytes, uint64_t bytes)
{
	add_by_size(audit->phantom_bytes, chunk_bytes, -(int64_t)bytes);
}

/* Blocks are checked in the order of their addresses, so one read serves many. */
struct heap_page {
	int memory_fd;
	uint64_t address;
	uint64_t words[512];
};

/* Returns 0 if it cannot be read. */
static uint64_t heap_word(struct heap_page *page, uint64_t address)
{
	uint64_t offset = address % sizeof(page->words);
	if (page->address != address - offset) {
		page->address = address - offset;
		if (!memory_read(page->memory_fd, page->address, page->words, sizeof(page->words)))
			memset(page->words, 0, sizeof(page->words));
	}
	return page->words[offset / sizeof(*page->words)];
}

/* glibc marks a chunk as in use in the header of the one after it. */
static bool is_in_use(struct heap_page *page, const struct range *block)
{
	uint64_t address = block->span.start - sizeof(uint64_t);
	return (heap_word(page, address) & ~CHUNK_FLAGS) == block->claim.chunk_bytes &&
	       heap_word(page, address + block->claim.chunk_bytes) & CHUNK_FOLLOWS_ONE_IN_USE;
}

/* Counts a round. Old blocks, and the many from start-up, must not hold up those that are evidence.
 */
static bool is_due_for_check(struct claim *claim)
{
	claim->checks = claim->checks == UINT8_MAX ? 2 * EAGER_CHECKS : claim->checks + 1;
	return claim->checks <= (claim->window == FIRST_WINDOW ? 1 : EAGER_CHECKS) ||
	       claim->checks % EAGER_CHECKS == 0;
}

void heap_audit_check_blocks(struct image *image)
{
	if (!image->codes || image->watched_until_ns || !image->config.glibc_chunks ||
	    !image_has_had_gap(image))
		return;
	struct heap_audit *audit = image->heap_audit;
	SCOPED_FD int memory_fd = proc_open(image->pid, "mem", O_RDONLY);
	struct heap_page page = { .memory_fd = memory_fd };
	g_autoptr(GArray) dead = g_array_new(FALSE, FALSE, sizeof(struct span));
	for (int ranges = 0, blocks = 0; ranges < RANGES_PER_CHECK && blocks < BLOCKS_PER_CHECK;
	     ranges++) {
		struct range *range = ledger_next(image->ledger, audit->cursor);
		audit->cursor = range ? range->span.end : 0;
		if (!range)
			break;
		if (range->claim.source != HEAP_BLOCK ||
		    range->claim.window == image->config.alloc_window ||
		    !is_due_for_check(&range->claim))
			continue;
		blocks++;
		if (!is_in_use(&page, range))
			g_array_append_val(dead, range->span);
	}

	/* What goes as the interpreter shuts down or dies was held to the end. */
	const struct py_layout *py = &image->config.layout;
	uint64_t finalizing = 0;
	if (!memory_read(memory_fd, py->runtime + py->runtime_finalizing, &finalizing,
			 sizeof(finalizing)) ||
	    finalizing)
		return;
	image->clock_ns = now_ns();
	for (guint i = 0; i < dead->len; i++)
		ledger_release(image->ledger, g_array_index(dead, struct span, i));
}

static struct suspect *suspect_for(struct inquiry *inquiry, const struct range *range)
{
	struct recorded_line *line = ((struct tally *)range->claim.owner)->stack->line;
	struct suspect *suspect = g_hash_table_lookup(inquiry->suspects, line);
	if (!suspect) {
		suspect = g_new0(struct suspect, 1);
		suspect->line = line;
		g_hash_table_insert(inquiry->suspects, line, suspect);
	}
	return suspect;
}

/* The first window is left out: it sees the imports, and caches and windows as they fill. */
static bool is_survivor(const struct inquiry *inquiry, const struct claim *claim)
{
	const struct image *image = inquiry->image;
	if (claim->source != HEAP_BLOCK || claim->window == FIRST_WINDOW ||
	    !((struct tally *)claim->owner)->stack->line)
		return false;
	return claim->checks >= MIN_CHECKS || (claim->window == image->last_window &&
					       claim->born_ms + MIN_AGE_MS < inquiry->end_ms &&
					       (image->ended_probed || image->config.alloc_window));
}

static int64_t size_of(const struct range *range)
{
	return (int64_t)(range->span.end - range->span.start);
}

static bool frees_old_blocks(const struct suspect *suspect, const struct claim *claim)
{
	return suspect->line->freed_sizes & size_bit(claim->chunk_bytes);
}

static void gather(struct inquiry *inquiry)
{
	const struct ledger *ledger = inquiry->image->ledger;
	for (const struct range *range = ledger_next(ledger, 0); range;
	     range = ledger_next(ledger, range->span.end)) {
		const struct claim *claim = &range->claim;
		unsigned period = 1U
				  << MIN((uint64_t)claim->born_ms * PERIODS / (inquiry->end_ms + 1),
					 PERIODS - 1);
		if (claim->source == HEAP_GROWTH) {
			suspect_for(inquiry, range)->growth_periods |= period;
		} else if (is_survivor(inquiry, claim)) {
			struct suspect *suspect = suspect_for(inquiry, range);
			suspect->tally = claim->owner;
			suspect->survivor_bytes += (double)size_of(range);
			suspect->survivor_periods |= period;
			add_by_size(frees_old_blocks(suspect, claim) ? inquiry->mortal_bytes
								     : inquiry->survivor_bytes,
				    claim->chunk_bytes, size_of(range));
		}
	}
}

/* Of the lines with blocks of one size, phantoms go first to those known to free their blocks. */
static void share_phantoms(struct inquiry *inquiry)
{
	const struct ledger *ledger = inquiry->image->ledger;
	for (const struct range *range = ledger_next(ledger, 0); range;
	     range = ledger_next(ledger, range->span.end)) {
		if (!is_survivor(inquiry, &range->claim))
			continue;
		struct suspect *suspect = suspect_for(inquiry, range);
		uint64_t size = range->claim.chunk_bytes;
		double phantoms = bytes_of_size(inquiry->image->heap_audit->phantom_bytes, size);
		double mortal = bytes_of_size(inquiry->mortal_bytes, size);
		double share =
			frees_old_blocks(suspect, &range->claim)
				? phantoms / MAX(mortal, 1)
				: (phantoms - mortal) /
					  MAX(bytes_of_size(inquiry->survivor_bytes, size), 1);
		suspect->phantom_bytes += CLAMP(share, 0, 1) * (double)size_of(range);
	}
}

static double sure_bytes(const struct suspect *suspect)
{
	return suspect->survivor_bytes - suspect->phantom_bytes;
}

static bool is_spread(unsigned periods)
{
	return __builtin_popcount(periods) >= MIN_PERIODS;
}

/* Marks the lines that leak, and returns their surviving bytes. */
static double judge(const GList *suspects)
{
	double all_bytes = 0;
	for (const GList *at = suspects; at; at = at->next) {
		struct suspect *suspect = at->data;
		suspect->leaks = is_spread(suspect->survivor_periods) &&
				 suspect->phantom_bytes < suspect->survivor_bytes / 3;
		all_bytes += is_spread(suspect->survivor_periods) ? sure_bytes(suspect) : 0;
	}
	double leaked_bytes = 0;
	for (const GList *at = suspects; at; at = at->next) {
		struct suspect *suspect = at->data;
		suspect->leaks &= sure_bytes(suspect) >= MIN_SHARE_OF_SURVIVORS * all_bytes;
		leaked_bytes += suspect->leaks ? sure_bytes(suspect) : 0;
	}
	return leaked_bytes;
}

static bool is_known_to_be_temporary(const struct suspect *suspect)
{
	return suspect->line &&
	       sure_bytes(suspect) < TEMPORARY_SURVIVAL * suspect->line->later_window_bytes;
}

/* Takes steady growth away from the lines that merely set it off. Returns its size. */
static int64_t take_back_growth(struct inquiry *inquiry, bool from_all)
{
	struct ledger *ledger = inquiry->image->ledger;
	int64_t taken = 0;
	for (struct range *next = ledger_next(ledger, 0); next;) {
		struct range range = *next;
		if (range.claim.source == HEAP_GROWTH) {
			const struct suspect *suspect = suspect_for(inquiry, &range);
			/* With few sightings, a line that grew the heap once or twice may have
			 * loaded something. */
			if (is_known_to_be_temporary(suspect) ||
			    (from_all && is_spread(suspect->growth_periods))) {
				struct tally *owner = range.claim.owner;
				if (inquiry->final)
					ledger_release(ledger, range.span);
				else
					owner->held[HEAP_GROWTH] -= size_of(&range);
				recording_disown_growth(owner, size_of(&range));
				taken += size_of(&range);
			}
		}
		next = ledger_next(ledger, range.span.end);
	}
	return taken;
}

void heap_audit_conclude(struct image *image, bool final)
{
	int64_t end_ns = recording_time(image->recording, image->clock_ns);
	struct trend trend = trend_of(&image->heap_audit->size, end_ns);
	if (!trend.bytes_per_sec || !image_has_had_gap(image))
		return;
	g_autoptr(GHashTable) suspects = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GHashTable) survivor_bytes = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) mortal_bytes = g_hash_table_new(NULL, NULL);
	struct inquiry inquiry = { image,    final,          (uint32_t)(end_ns / NS_PER_MS),
				   suspects, survivor_bytes, mortal_bytes };
	gather(&inquiry);
	share_phantoms(&inquiry);
	g_autoptr(GList) list = g_hash_table_get_values(suspects);
	double leaked_bytes = judge(list);
	double taken_bytes = (double)take_back_growth(&inquiry, leaked_bytes > 0);

	for (const GList *at = list; at; at = at->next) {
		const struct suspect *suspect = at->data;
		if (suspect->leaks) {
			double share = sure_bytes(suspect) / leaked_bytes;
			struct trend own = { share * trend.bytes_per_sec, trend.from_ns,
					     SAMPLED_LIKELIHOOD * trend.likelihood };
			recording_adopt_growth(suspect->tally, (int64_t)(share * taken_bytes), own);
		} else if (suspect->line && !leaked_bytes) {
			suspect->line->suspicion +=
				sure_bytes(suspect) + is_spread(suspect->growth_periods);
		}
	}
	if (!leaked_bytes) {
		recording_adopt_growth(image_frameless_tally(image), (int64_t)taken_bytes, trend);
		image->recording->unexplained_bytes_per_sec += trend.bytes_per_sec;
	}
}
