#include "recording/balance.h"

void balance_set_attributed(struct balance *balance, int64_t bytes)
{
	balance->attributed = bytes;
	balance->since_last.least = MIN(balance->since_last.least, bytes);
	balance->since_last.most = MAX(balance->since_last.most, bytes);
}

int64_t balance_strike(struct balance *balance, int64_t grown_bytes)
{
	int64_t least = MIN(balance->since_last.least, balance->before_last.least);
	int64_t most = MAX(balance->since_last.most, balance->before_last.most);
	int64_t lasting = balance->since_last.least;
	balance->before_last = balance->since_last;
	balance->since_last = (struct extremes){ balance->attributed, balance->attributed };

	/* It stays as it was, unless the owners cannot account for the change. */
	int64_t lowest = grown_bytes - MAX(balance->explained, most);
	int64_t highest = grown_bytes - MIN(balance->explained, least);
	balance->unexplained = MAX(CLAMP(balance->unexplained, lowest, highest), 0);
	balance->explained = grown_bytes - balance->unexplained;

	/* A new block may lie in what was unattributed, or may only be untouched: time will tell.
	 */
	return MAX(MIN(balance->unexplained, grown_bytes - lasting), 0);
}
