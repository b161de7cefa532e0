#include "recording/ledger.h"

struct ledger {
	GTree *ranges; /* a range's end -> struct range. A search then reads only the nodes */
	ledger_observer observer;
	void *context;
};

/* Ordered by their ends, the first range past an address is the only one that can hold it. */
static int compare_ends(const void *left, const void *right, void *unused)
{
	return COMPARE((uintptr_t)left, (uintptr_t)right);
}

struct ledger *ledger_create(ledger_observer observer, void *context)
{
	struct ledger *ledger = g_new(struct ledger, 1);
	*ledger = (struct ledger){ g_tree_new_full(compare_ends, NULL, NULL, g_free), observer,
				   context };
	return ledger;
}

void ledger_destroy(struct ledger *ledger)
{
	if (!ledger)
		return;
	g_tree_unref(ledger->ranges);
	g_free(ledger);
}

static struct range *first_overlap(const struct ledger *ledger, struct span span)
{
	GTreeNode *node = span.start < span.end
				  ? g_tree_upper_bound(ledger->ranges, (void *)span.start)
				  : NULL;
	struct range *range = node ? g_tree_node_value(node) : NULL;
	return range && range->span.start < span.end ? range : NULL;
}

static void insert(struct ledger *ledger, struct range range)
{
	g_tree_insert(ledger->ranges, (void *)range.span.end, g_memdup2(&range, sizeof(range)));
}

uint64_t ledger_release_for(struct ledger *ledger, struct span span, enum ledger_cause cause)
{
	uint64_t released = 0;
	for (struct range *range = NULL; (range = first_overlap(ledger, span));) {
		struct range before = *range;
		struct range part = { { MAX(span.start, before.span.start),
					MIN(span.end, before.span.end) },
				      before.claim };
		uint64_t size = part.span.end - part.span.start;
		if (before.span.end > span.end)
			range->span.start = span.end;
		else
			g_tree_remove(ledger->ranges, (void *)before.span.end);
		if (before.span.start < span.start) {
			struct range head = before;
			head.span.end = span.start;
			insert(ledger, head);
		}
		ledger->observer(ledger->context, &part, -(int64_t)size, cause);
		released += size;
		span.start = before.span.end;
	}
	return released;
}

uint64_t ledger_release(struct ledger *ledger, struct span span)
{
	return ledger_release_for(ledger, span, CAUSE_GONE);
}

static bool claim_free_span(struct ledger *ledger, struct span span, struct claim claim)
{
	if (span.start >= span.end)
		return true;
	if (g_tree_nnodes(ledger->ranges) >= MAX_LEDGER_RANGES)
		return false;
	struct range range = { span, claim };
	insert(ledger, range);
	ledger->observer(ledger->context, &range, (int64_t)(span.end - span.start), CAUSE_CLAIMED);
	return true;
}

bool ledger_claim(struct ledger *ledger, struct span span, struct claim claim)
{
	ledger_release(ledger, span);
	return claim_free_span(ledger, span, claim);
}

uint64_t ledger_claim_unowned(struct ledger *ledger, struct span span, struct claim claim)
{
	uint64_t claimed = 0;
	while (span.start < span.end) {
		const struct range *next = first_overlap(ledger, span);
		struct span gap = { span.start, next ? next->span.start : span.end };
		span.start = next ? next->span.end : span.end;
		if (gap.start < gap.end && claim_free_span(ledger, gap, claim))
			claimed += gap.end - gap.start;
	}
	return claimed;
}

struct range *ledger_find(const struct ledger *ledger, uint64_t address)
{
	return first_overlap(ledger, (struct span){ address, address + 1 });
}

struct range *ledger_next(const struct ledger *ledger, uint64_t address)
{
	return first_overlap(ledger, (struct span){ address, UINT64_MAX });
}

struct range *ledger_previous(const struct ledger *ledger, uint64_t address)
{
	GTreeNode *next = g_tree_upper_bound(ledger->ranges, (void *)address);
	GTreeNode *node = next ? g_tree_node_previous(next) : g_tree_node_last(ledger->ranges);
	return node ? g_tree_node_value(node) : NULL;
}
