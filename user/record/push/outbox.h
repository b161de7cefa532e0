/*
 * The requests for one back end. A thread delivers them, oldest first, so that nothing else waits
 * for the network, and says what goes wrong.
 */
#ifndef SCALENE_RECORD_PUSH_OUTBOX_H
#define SCALENE_RECORD_PUSH_OUTBOX_H

#include "util/util.h"

/* Of requests to back ends. All but the two that are `queued` only grow. */
struct delivery_counts {
	uint64_t sent, sent_bytes;
	uint64_t queued, queued_bytes;
	uint64_t retried;
	uint64_t dropped; /* with those that may have arrived, but were never confirmed */
};

enum delivery {
	DELIVERY_DONE,
	DELIVERY_UNREACHABLE, /* the request never left us */
	DELIVERY_POSTPONED,   /* the back end asks for it again */
	DELIVERY_REFUSED,
	DELIVERY_UNCONFIRMED, /* it may have arrived, so another try might count it twice */
};

struct attempt {
	enum delivery delivery;
	int64_t wait_ns; /* that the back end asked for, or 0 */
	char *problem;   /* for the user, and for the outbox to free; NULL if there is none */
};

struct courier {
	void (*start)(void *context, GBytes *body);
	/* Waits a moment for one to end. Returns its body and sets *attempt, or returns NULL. */
	GBytes *(*collect)(void *context, struct attempt *attempt);
	/* Abandons any that are under way. */
	GDestroyNotify destroy;
	void *context;
};

struct outbox_limits {
	size_t bytes; /* past this, the oldest requests go */
	int64_t age_ns;
	int64_t first_pause_ns, longest_pause_ns; /* between tries */
	unsigned at_once; /* reached by doubling from 1, while all goes well */
};

struct outbox;

/* Takes over the courier. `name` is the back end's, for messages. */
struct outbox *outbox_create(const char *name, struct courier courier, struct outbox_limits limits);
/* Drops what still waits. A courier that is stuck, as in looking up a name, is left behind. */
void outbox_destroy(struct outbox *outbox);

/* Never waits, and takes no body twice. The first call starts the thread, which keeps the caller's
 * rights. */
void outbox_add(struct outbox *outbox, GBytes *body);
/* Adds its own to the counts. */
void outbox_count(struct outbox *outbox, struct delivery_counts *counts);

/* No more will come: tries again at once, and gives up if the back end cannot be reached. */
void outbox_hurry(struct outbox *outbox);
/* Returns whether nothing is left to deliver, having waited for that until `until_ns` at most. */
bool outbox_await(struct outbox *outbox, int64_t until_ns);
/* Drops what still waits, and says how it all went. */
void outbox_close(struct outbox *outbox);

#endif
