#include "recording/account.h"

void account_hold(struct account *account, enum evidence evidence, int64_t change, int64_t time_ns)
{
	holding_change(&account->all, change, time_ns);
	if (evidence != HEAP_GROWTH && evidence != ARENA)
		holding_change(&account->measured, change, time_ns);
	if (evidence == HEAP_CELL || evidence == MAPPING || evidence == PAGES ||
	    evidence == ARENA || evidence == SHARED_PAGES)
		holding_change(&account->mapped, change, time_ns);
	if ((evidence == PAGES || evidence == ARENA || evidence == SHARED_PAGES) && change > 0)
		account->inferred_bytes += (double)change;
}

void account_revise(struct account *account, struct revision revision)
{
	holding_revise(&account->all, revision);
	holding_revise(&account->measured, revision);
}

void account_clear(struct account *account)
{
	holding_clear(&account->all);
	holding_clear(&account->measured);
	holding_clear(&account->mapped);
}
