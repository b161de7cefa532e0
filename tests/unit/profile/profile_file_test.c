#include <criterion/criterion.h>
#include <unistd.h>

#include "profile/json/read.h"
#include "report/formats.h"

#define FIXTURE TESTS_DIRECTORY "/fixtures/format-1.json"

/* Returns every report, or NULL if the file is refused with a message. */
static char *report_on(const char *text, size_t size)
{
	g_autofree char *path = NULL;
	SCOPED_FD int fd = g_file_open_tmp(NULL, &path, NULL);
	cr_assert_eq(write(fd, text, size), (ssize_t)size);
	g_autoptr(GError) error = NULL;
	struct profile *profile = profile_load(path, &error);
	unlink(path);
	cr_assert_neq(profile != NULL, error != NULL);
	if (!profile)
		return NULL;

	char *report = NULL;
	FILE *out = open_memstream(&report, &size);
	static const char *const endings[] = { ".txt",    ".json",  ".html",
					       ".folded", ".pb.gz", ".speedscope.json" };
	for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
		format_for(endings[i])->write(profile, &(struct report_style){ .width = 100 }, out);
	fclose(out);
	profile_destroy(profile);
	return report;
}

Test(profile_file, every_truncation_is_refused)
{
	g_autofree char *text = NULL;
	gsize size = 0;
	cr_assert(g_file_get_contents(FIXTURE, &text, &size, NULL));
	g_autofree char *whole = report_on(text, size);
	cr_assert_not_null(whole);
	for (size_t kept = 0; kept < size - 1; kept += size / 97)
		cr_assert_null(report_on(text, kept));
}

Test(profile_file, a_wrong_value_anywhere_is_refused_or_harmless)
{
	static const char *const values[] = { "-1",   "0",  "1e17",  "1e300",
					      "null", "[]", "\"x\"", "4000000000" };
	g_autoptr(GRand) random = g_rand_new_with_seed(4);
	g_autofree char *text = NULL;
	gsize size = 0;
	cr_assert(g_file_get_contents(FIXTURE, &text, &size, NULL));
	unsigned refused = 0;
	const unsigned rounds = 400;
	for (unsigned round = 0; round < rounds; round++) {
		size_t at = (size_t)g_rand_int_range(random, 0, (int)size);
		at += strcspn(text + at, "0123456789");
		g_autoptr(GString) damaged = g_string_new(text);
		g_string_erase(damaged, (gssize)at, (gssize)strspn(text + at, "0123456789."));
		g_string_insert(damaged, (gssize)at, values[round % G_N_ELEMENTS(values)]);
		g_autofree char *report = report_on(damaged->str, damaged->len);
		refused += !report;
	}
	cr_expect(refused > 0 && refused < rounds);
}
