/*
 * Who owns each range of one address space. Ranges never overlap, so memory that several
 * sources report is counted once.
 */
#ifndef SCALENE_RECORDING_LEDGER_H
#define SCALENE_RECORDING_LEDGER_H

#include "util/util.h"

#define MAX_LEDGER_RANGES 4000000

/* How memory came to be known. */
enum evidence {
	HEAP_BLOCK,   /* from malloc's heap; its free is seen only while the probes are on */
	HEAP_GROWTH,  /* the heap grew while they were off */
	HEAP_CELL,    /* a part of that growth, found to hold a size that one line asks for */
	REUSED_CELL,  /* the same for a line that frees its blocks, and so no sign of growth */
	MAPPING,      /* its end is always seen, as is that of a block from the preloaded library */
	PAGES,        /* the same, but touched pages, whose owner is a guess */
	ARENA,        /* the same, for pymalloc */
	COPIED_PAGES, /* on write, after a fork */
	SHARED_PAGES,
	EVIDENCE_KINDS,
};

static inline bool is_cell(enum evidence evidence)
{
	return evidence == HEAP_CELL || evidence == REUSED_CELL;
}

struct claim {
	void *owner;
	float scale; /* for a sampled block, how many it stands for; otherwise 0 or 1 */
	uint32_t born_ms;
	uint32_t chunk_bytes; /* for a block, the allocator's size of it */
	uint16_t window;      /* for a block, the probe window that saw it */
	uint8_t evidence;
	union {
		uint8_t checks;        /* how often it has since been looked for */
		uint8_t reuse;         /* for a sampled block: see reused_objects.c */
		bool is_left_to_forks; /* for a copied page: they alone now have the original */
	};
};

struct range {
	struct span span;
	struct claim claim;
};

/* The bytes that it stands for. */
static inline double range_weight(const struct range *range)
{
	return (double)(range->span.end - range->span.start) * MAX(range->claim.scale, 1);
}

struct ledger;

enum ledger_cause {
	CAUSE_CLAIMED,
	CAUSE_GONE,     /* unmapped, found to be free, or claimed by another */
	CAUSE_FREED,    /* by a call that we saw */
	CAUSE_OUTLIVED, /* its process has ended */
};

/* Called whenever the bytes under a claim change. `part` is those that do. */
typedef void (*ledger_observer)(void *context, const struct range *part, int64_t change,
				enum ledger_cause cause);

struct ledger *ledger_create(ledger_observer observer, void *context);
/* Does not tell the observer. */
void ledger_destroy(struct ledger *ledger);

/* Takes the range from whoever had it. Returns false, leaving it unowned, if the ledger is full. */
bool ledger_claim(struct ledger *ledger, struct span span, struct claim claim);
/* Takes only the parts that have no owner, and returns their size. */
uint64_t ledger_claim_unowned(struct ledger *ledger, struct span span, struct claim claim);
/* Returns how many of its bytes had an owner. */
uint64_t ledger_release_for(struct ledger *ledger, struct span span, enum ledger_cause cause);
/* The same for CAUSE_GONE. */
uint64_t ledger_release(struct ledger *ledger, struct span span);

/* The range around an address, and the first that ends after it. NULL if none; valid until a
 * change. */
struct range *ledger_find(const struct ledger *ledger, uint64_t address);
struct range *ledger_next(const struct ledger *ledger, uint64_t address);
/* The last range that ends at or before an address. */
struct range *ledger_previous(const struct ledger *ledger, uint64_t address);

/* The body must not change the ledger. */
// NOLINTBEGIN(bugprone-macro-parentheses): the argument makes a declaration
#define FOR_EACH_RANGE(name, ledger)                                                               \
	for (const struct range *name = ledger_next(ledger, 0); name;                              \
	     name = ledger_next(ledger, name->span.end))
// NOLINTEND(bugprone-macro-parentheses)

#endif
