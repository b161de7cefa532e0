/*
 * Who owns each range of one address space. Ranges never overlap, so memory that several
 * sources report is counted once.
 */
#ifndef SCALENE_PROFILE_LEDGER_H
#define SCALENE_PROFILE_LEDGER_H

#include "util/util.h"

#define MAX_LEDGER_RANGES 4000000

struct ledger;

/* Called whenever the bytes that an owner holds change. */
typedef void (*ledger_observer)(void *context, void *owner, int64_t change);

struct ledger *ledger_create(ledger_observer observer, void *context);
/* Does not tell the observer. */
void ledger_destroy(struct ledger *ledger);

/* Takes the range from whoever had it. Returns false, leaving it unowned, if the ledger is full. */
bool ledger_claim(struct ledger *ledger, struct span span, void *owner);
/* Takes only the parts that have no owner, and returns their size. */
uint64_t ledger_claim_unowned(struct ledger *ledger, struct span span, void *owner);
/* Returns how many of its bytes had an owner. */
uint64_t ledger_release(struct ledger *ledger, struct span span);

/* The owned range around an address; empty if there is none. */
struct span ledger_find(const struct ledger *ledger, uint64_t address);

#endif
