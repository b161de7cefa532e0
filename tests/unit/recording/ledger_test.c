#include <criterion/criterion.h>

#include "recording/ledger.h"

#define SPACE 400
#define OWNERS 5

static void count_change(void *context, const struct range *part, int64_t change,
			 enum ledger_cause cause)
{
	*(int64_t *)part->claim.owner += change;
}

/* The model gives each byte an owner, or -1. */
Test(ledger, agrees_with_a_byte_by_byte_model)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(3);
	struct ledger *ledger = ledger_create(count_change, NULL);
	int64_t held[OWNERS] = { 0 };
	int model[SPACE];
	memset(model, -1, sizeof(model));

	for (int round = 0; round < 20000; round++) {
		int start = g_rand_int_range(random, 0, SPACE);
		int length = g_rand_int_range(random, 0, 40);
		struct span span = { start, MIN(start + length, SPACE) };
		int owner = g_rand_int_range(random, 0, OWNERS);
		enum {
			CLAIM,
			CLAIM_UNOWNED,
			RELEASE
		} action = g_rand_int_range(random, 0, 3);

		uint64_t owned = 0;
		for (uint64_t at = span.start; at < span.end; at++) {
			owned += model[at] >= 0;
			if (action != CLAIM_UNOWNED || model[at] < 0)
				model[at] = action == RELEASE ? -1 : owner;
		}
		bool agrees = false;
		if (action == CLAIM)
			agrees =
				ledger_claim(ledger, span, (struct claim){ .owner = &held[owner] });
		else if (action == RELEASE)
			agrees = ledger_release(ledger, span) == owned;
		else
			agrees = ledger_claim_unowned(ledger, span,
						      (struct claim){ .owner = &held[owner] }) ==
				 span.end - span.start - owned;

		int64_t expected[OWNERS] = { 0 };
		for (int at = 0; at < SPACE; at++)
			if (model[at] >= 0)
				expected[model[at]]++;
		int probe = g_rand_int_range(random, 0, SPACE);
		if (!agrees || memcmp(held, expected, sizeof(held)) != 0 ||
		    (ledger_find(ledger, probe) != NULL) != (model[probe] >= 0))
			cr_assert_fail("they differ in round %d", round);
	}
	ledger_release(ledger, (struct span){ 0, UINT64_MAX });
	for (int owner = 0; owner < OWNERS; owner++)
		cr_expect_eq(held[owner], 0);
	ledger_destroy(ledger);
}
