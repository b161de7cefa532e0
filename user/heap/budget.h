/* The time and memory that one look may take. The heap is untrusted, and may be huge. */
#ifndef SCALENE_HEAP_BUDGET_H
#define SCALENE_HEAP_BUDGET_H

#include "util/util.h"

enum shortage {
	NO_SHORTAGE,
	SHORT_OF_TIME,
	SHORT_OF_MEMORY,
	TOO_MANY_BLOCKS,
	TOO_MANY_REFERENCES,
	CALLED_OFF,
};

struct budget {
	int64_t start_ns, deadline_ns;
	int64_t next_check_ns;
	int64_t room_bytes, own_bytes_at_start;
	unsigned calls;
	const gint *called_off; /* set by another thread; may be NULL */
	enum shortage shortage;
};

struct budget budget_create(int64_t limit_ns, int64_t room_bytes, const gint *called_off);

/* Cheap enough for any loop. Once one of these has returned false, they always do. */
bool budget_holds(struct budget *budget);
/* Whether that much more memory may be used. */
bool budget_allows(struct budget *budget, uint64_t bytes);
bool budget_exhaust(struct budget *budget, enum shortage shortage);

/* Words the shortage. Returns false. */
bool budget_explain(const struct budget *budget, GError **error);

#endif
