#include <criterion/criterion.h>

#include "record/interval_names.h"

#define NOON 43200

Test(interval_names, no_interval_replaces_the_one_before)
{
	g_setenv("TZ", "UTC", TRUE);
	tzset();
	struct interval_name name = { .pattern = "%H/%M.speedscope.json" };
	const struct {
		time_t start;
		const char *expected;
	} steps[] = { { NOON, "12/00.speedscope.json" },
		      { NOON + 20, "12/00_002.speedscope.json" },
		      { NOON + 40, "12/00_003.speedscope.json" },
		      { NOON + 60, "12/01.speedscope.json" } };
	for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
		g_autofree char *path = interval_name_next(&name, steps[i].start);
		cr_expect_str_eq(path, steps[i].expected);
	}
	g_free(name.latest);
}

Test(interval_names, a_pattern_that_eats_its_ending_is_refused)
{
	cr_expect_null(interval_name_next(&(struct interval_name){ .pattern = "a.t%xt" }, NOON));
}
