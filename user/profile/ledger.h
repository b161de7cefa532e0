/*
 * Who owns each range of one address space. Ranges never overlap, so memory that several
 * sources report is counted once.
 */
#ifndef SCALENE_PROFILE_LEDGER_H
#define SCALENE_PROFILE_LEDGER_H

#include "util/util.h"

#define MAX_LEDGER_RANGES 4000000

/* How memory came to be known. */
enum source {
	HEAP_BLOCK,  /* from malloc's heap; its free is seen only while the probes are on */
	HEAP_GROWTH, /* the heap grew while they were off */
	MAPPING,     /* its end is always seen */
	PAGES,       /* the same, but an arena or touched pages, whose owner is a guess */
	SOURCES,
};

struct claim {
	void *owner;
	uint32_t born_ms;
	uint32_t chunk_bytes; /* for a block, the allocator's size of it */
	uint16_t window;      /* for a block, the probe window that saw it */
	uint8_t source;
	uint8_t checks; /* how often it has since been looked for */
};

struct range {
	struct span span;
	struct claim claim;
};

struct ledger;

/* Called whenever the bytes under a claim change. */
typedef void (*ledger_observer)(void *context, const struct claim *claim, int64_t change);

struct ledger *ledger_create(ledger_observer observer, void *context);
/* Does not tell the observer. */
void ledger_destroy(struct ledger *ledger);

/* Takes the range from whoever had it. Returns false, leaving it unowned, if the ledger is full. */
bool ledger_claim(struct ledger *ledger, struct span span, struct claim claim);
/* Takes only the parts that have no owner, and returns their size. */
uint64_t ledger_claim_unowned(struct ledger *ledger, struct span span, struct claim claim);
/* Returns how many of its bytes had an owner. */
uint64_t ledger_release(struct ledger *ledger, struct span span);

/* The range around an address, and the first that ends after it. NULL if none; valid until a
 * change. */
struct range *ledger_find(const struct ledger *ledger, uint64_t address);
struct range *ledger_next(const struct ledger *ledger, uint64_t address);
/* The last range that ends at or before an address. */
struct range *ledger_previous(const struct ledger *ledger, uint64_t address);

#endif
