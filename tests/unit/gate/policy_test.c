#include "gate/policy.h"

#include <criterion/criterion.h>
#include <math.h>

#include "gate/policy_text.h"

#define WHOLE_RUN ((struct code_name){ 0 })

static struct policy *policy_from(const char *bytes, size_t size)
{
	struct policy *policy = policy_create();
	g_autoptr(GError) error = NULL;
	cr_assert(policy_add_text(policy, "budgets", bytes, size, &error), "%s: %s", bytes,
		  error ? error->message : "");
	return policy;
}

static void expect_budget(const char *bytes, size_t size, enum measure measure, double value)
{
	struct policy *policy = policy_from(bytes, size);
	cr_assert_eq(policy->rules->len, 1, "%s", bytes);
	struct rule rule = g_array_index(policy->rules, struct rule, 0);
	cr_expect(rule.kind == RULE_BUDGET && rule.measures == 1U << measure && !rule.pattern &&
			  fabs(rule.value - value) < 1e-9,
		  "%s", bytes);
	policy_destroy(policy);
}

Test(policy, a_budget_as_people_type_it)
{
	static const char *const peaks[] = {
		"peak <= 512MB",
		"peak<=512mb\n",
		"\xef\xbb\xbfPEAK <= 512 MB\r\n",
		"# x\rpeak ≤ 0.5 GiB\r",
		"\tPeak Memory = 512M # why\n",
		"peak: \"512 MB\"",
		"peak <= 512\xc2\xa0MB ; why",
		"# caf\xe9\npeak < = 524288 KB",
		"[a]\n[Total]\npeak <= ５１２MB",
	};
	for (size_t i = 0; i < G_N_ELEMENTS(peaks); i++)
		expect_budget(peaks[i], strlen(peaks[i]), MEASURE_PEAK, 512);
	expect_budget("wall-time <= 2m", 15, MEASURE_WALL, 120);
	expect_budget("No Leaks", 8, MEASURE_LEAKS, 0);

	gsize size = 0;
	g_autofree char *wide =
		g_convert("cpu <= 1500 ms\r\n", -1, "UTF-16", "UTF-8", NULL, &size, NULL);
	expect_budget(wide, size, MEASURE_CPU, 1.5);
}

Test(policy, an_error_names_its_line_and_cause)
{
	static const char *const cases[][2] = {
		{ "peak <= 200", "unit of size" },
		{ "cpu <= 5MB", "unit of time" },
		{ "cpu <= 1,5s", "comma" },
		{ "peek <= 1MB", "\"peek\"" },
		{ "peak >= 1MB", "not a rule" },
		{ "peak <= -1MB", "not an amount" },
		{ "peak <= nan MB", "not an amount" },
		{ "peak <= +5MB", "not a rise" },
		{ "threshold = 0.1", "percent sign" },
		{ "floor = 5m", "time or size" },
		{ "report-only = maybe", "neither" },
		{ "ignore =", "nothing to ignore" },
		{ "f: noise = 5%", "whole run" },
		{ "peak <= 1MB; cpu <= 1s", "not a rule" },
		{ "caf\xe9: cpu <= 1s", "UTF-8" },
		{ "peak <= 1MB ; cpu <= 1s", "not a rule" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct policy *policy = policy_create();
		g_autoptr(GError) error = NULL;
		g_autofree char *text = g_strconcat("# one\r\n\r", cases[i][0], NULL);
		cr_assert_not(policy_add_text(policy, "budgets", text, strlen(text), &error), "%s",
			      text);
		cr_expect(g_str_has_prefix(error->message, "budgets, line 3: ") &&
				  strstr(error->message, cases[i][1]),
			  "%s", error->message);
		policy_destroy(policy);
	}
}

Test(policy, the_most_specific_setting_wins)
{
	static const char text[] = "parse: cpu <= +40%\nthreshold peak = 5%\nthreshold = 20%\n"
				   "wall = off\nfloor = 1s\n[parse]\nthreshold = 30%\n";
	struct policy *policy = policy_from(text, strlen(text));
	struct code_name parse = { .path = "app.py", .function = "parse" };
	cr_expect_eq(policy_setting(policy, RULE_THRESHOLD, MEASURE_CPU, parse), 0.4);
	cr_expect_eq(policy_setting(policy, RULE_THRESHOLD, MEASURE_PEAK, parse), 0.3);
	cr_expect_eq(policy_setting(policy, RULE_THRESHOLD, MEASURE_PEAK, WHOLE_RUN), 0.05);
	cr_expect_eq(policy_setting(policy, RULE_THRESHOLD, MEASURE_CPU, WHOLE_RUN), 0.2);
	cr_expect(isinf(policy_setting(policy, RULE_THRESHOLD, MEASURE_WALL, WHOLE_RUN)));
	cr_expect(isinf(policy_setting(policy, RULE_THRESHOLD, MEASURE_NATIVE, parse)));
	cr_expect_eq(policy_setting(policy, RULE_FLOOR, MEASURE_CPU, parse), 1);
	cr_expect_eq(policy_setting(policy, RULE_FLOOR, MEASURE_PEAK, parse), 2);
	policy_destroy(policy);
}

Test(policy, patterns)
{
	static const char *const matching[] = { "run",
						"Job.run",
						"Job.*",
						"r?n",
						"*",
						"jobs.py",
						"pkg/",
						"pkg/*",
						"./pkg/jobs.py",
						"/tests/pkg",
						"pkg\\jobs.py",
						"jobs.py:run",
						"jobs.py::Job.run",
						"pkg.jobs.Job.run",
						"jobs.*" };
	static const char *const others[] = { "un",    "Run",          "Job",          "obs.py",
					      "test*", "jobs.py:walk", "other.py:run", "kg/",
					      "/pkg",  "other.Job.run" };
	struct code_name code = { .path = "/tests/pkg/jobs.py", .function = "Job.run" };
	for (size_t i = 0; i < G_N_ELEMENTS(matching); i++)
		cr_expect(pattern_matches(matching[i], code), "%s", matching[i]);
	for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
		cr_expect_not(pattern_matches(others[i], code), "%s", others[i]);
}

Test(policy, any_text_is_read_or_refused_by_line)
{
	static const char *const pieces[] = { "peak",     "cpu",  "floor", "threshold", "ignore",
					      "no leaks", "<=",   "=",     ":",         " ",
					      "\"",       "[",    "]",     "5",         "%",
					      "MB",       "\n",   "\r",    "#",         ";",
					      ",",        "\xff", "≤",     "_" };
	g_autoptr(GRand) random = g_rand_new_with_seed(6);
	unsigned refused = 0;
	const unsigned rounds = 3000;
	for (unsigned round = 0; round < rounds; round++) {
		g_autoptr(GString) text = g_string_new(NULL);
		for (int left = g_rand_int_range(random, 1, 8); left; left--)
			g_string_append(text,
					pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
		struct policy *policy = policy_create();
		g_autoptr(GError) error = NULL;
		if (!policy_add_text(policy, "budgets", text->str, text->len, &error))
			cr_assert(++refused && strstr(error->message, ", line "));
		policy_destroy(policy);
	}
	cr_expect(refused > 0 && refused < rounds);
}
