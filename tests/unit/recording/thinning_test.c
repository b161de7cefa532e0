#include "recording/thinning.h"

#include <criterion/criterion.h>

#define RANGES 100000
#define MOST 1000

static int owners[3];

/* The second owner has one range in a thousand, and the third a single huge one. */
static GArray *thinned(void)
{
	GArray *ranges = g_array_new(FALSE, FALSE, sizeof(struct range));
	for (uint64_t i = 0; i <= RANGES; i++) {
		uint64_t size = i == RANGES ? UINT64_C(1) << 36 : i % 2 ? 100 : 900;
		struct range range = { { i << 10, (i << 10) + size },
				       { .owner = &owners[i == RANGES ? 2 : i % 1000 == 0] } };
		g_array_append_val(ranges, range);
	}
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	thin_ranges(ranges, MOST, random);
	return ranges;
}

static double weight_of(const GArray *ranges, const int *owner, uint64_t size)
{
	double bytes = 0;
	for (guint i = 0; i < ranges->len; i++) {
		const struct range *range = &g_array_index(ranges, struct range, i);
		if (range->claim.owner == owner &&
		    (!size || range->span.end - range->span.start == size))
			bytes += range_weight(range);
	}
	return bytes;
}

Test(thinning, leaves_few_and_keeps_each_owners_total)
{
	g_autoptr(GArray) ranges = thinned();
	cr_expect(ranges->len > MOST / 2 && ranges->len <= MOST + G_N_ELEMENTS(owners));
	cr_expect_float_eq(weight_of(ranges, &owners[0], 0), RANGES * 500 - 90000, 10);
	cr_expect_float_eq(weight_of(ranges, &owners[1], 0), 90000, 1);
	cr_expect_eq(weight_of(ranges, &owners[2], 0), UINT64_C(1) << 36);
}

Test(thinning, favours_no_size)
{
	g_autoptr(GArray) ranges = thinned();
	cr_expect_float_eq(weight_of(ranges, &owners[0], 100), RANGES * 50, RANGES * 12);
}
