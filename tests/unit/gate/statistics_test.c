#include "gate/statistics.h"

#include <criterion/criterion.h>
#include <math.h>

/* With one and two degrees of freedom there are closed forms, and with many it is the normal. */
Test(statistics, the_tail_of_t_has_its_known_limits)
{
	for (int step = -12; step <= 12; step++) {
		double t = step / 2.0;
		cr_expect_float_eq(t_tail(t, 1), 0.5 - atan(t) / M_PI, 1e-12);
		cr_expect_float_eq(t_tail(t, 2), 0.5 - t / (2 * sqrt(2 + t * t)), 1e-12);
		cr_expect_float_eq(t_tail(t, 1999), erfc(t / M_SQRT2) / 2, 2e-4);
	}
}

static double normal(GRand *random)
{
	return sqrt(-2 * log(1 - g_rand_double(random))) * cos(2 * M_PI * g_rand_double(random));
}

Test(statistics, equal_groups_differ_as_often_as_the_test_says)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(6);
	const unsigned rounds = 40000;
	for (unsigned count = 6; count <= 9; count++) {
		unsigned alarms = 0;
		for (unsigned round = 0; round < rounds; round++) {
			double values[9];
			for (unsigned i = 0; i < count; i++)
				values[i] = normal(random);
			struct shift shift = shift_of(values, 3, count);
			double error = sqrt(shift.variance * (1.0 / 3 + 1.0 / (count - 3)));
			alarms += t_tail(shift_size(shift) / error, shift.freedom) < 0.02;
		}
		cr_expect_float_eq((double)alarms / rounds, 0.02, 0.003);
	}
}

Test(statistics, medians)
{
	g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(double));
	g_array_append_vals(values, ((double[]){ 9, 1, 2, 4 }), 4);
	cr_expect_eq(quantile(values, 0.5), 3);
	cr_expect_eq(quantile(g_array_set_size(values, 3), 0.5), 2);
}
