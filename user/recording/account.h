/* The memory that a line or a function holds over time. */
#ifndef SCALENE_RECORDING_ACCOUNT_H
#define SCALENE_RECORDING_ACCOUNT_H

#include "recording/holding.h"
#include "recording/ledger.h"

/* Starts zeroed. */
struct account {
	struct holding all;
	struct holding measured; /* all but HEAP_GROWTH and ARENA, which an audit may take away */
	struct holding mapped;   /* only what is seen whether or not the probes are on */
	double inferred_bytes;   /* the PAGES that it has been given, in all */
};

void account_hold(struct account *account, enum evidence evidence, int64_t change, int64_t time_ns);
void account_revise(struct account *account, struct revision revision);
void account_clear(struct account *account);

#endif
