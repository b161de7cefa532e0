#include <criterion/criterion.h>

#include "profile/metrics.h"

static const struct figures first = {
	{ [MALLOC_MB] = 30, [MALLOC_ERROR_MB] = 3, [HELD_ERROR_MB] = 5, [PEAK_MB] = 7 }
};
static const struct figures second = {
	{ [MALLOC_MB] = 40, [MALLOC_ERROR_MB] = 4, [HELD_ERROR_MB] = 12, [PEAK_MB] = 2 }
};

Test(metrics, errors_add_in_quadrature_over_rows_and_over_profiles)
{
	struct figures sums[2] = { first, first };
	figures_add(&sums[0], &second);
	figures_merge(&sums[1], &second, (struct merge_terms){ .seconds = 9 });
	for (size_t i = 0; i < G_N_ELEMENTS(sums); i++) {
		cr_expect_eq(sums[i].of[MALLOC_MB], 70);
		cr_expect_eq(sums[i].of[MALLOC_ERROR_MB], 5);
		cr_expect_eq(sums[i].of[HELD_ERROR_MB], 13);
	}
}

Test(metrics, removing_a_part_leaves_the_error_of_the_rest)
{
	struct figures whole = first;
	figures_add(&whole, &second);
	figures_remove(&whole, &second);
	cr_expect_eq(whole.of[MALLOC_MB], 30);
	cr_expect_eq(whole.of[MALLOC_ERROR_MB], 3);
	cr_expect_eq(whole.of[PEAK_MB], 0);
	figures_remove(&whole, &second);
	cr_expect_eq(whole.of[MALLOC_ERROR_MB], 0);
}
